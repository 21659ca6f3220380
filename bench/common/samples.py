"""Makes a model's seeded inputs, and its reference outputs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

from bench.common.network import MEAN, STD, Feeds, is_one_image, save_outputs
from bench.common.ort import reference_session

CALIBRATION_IMAGES = 2  # random noise, so more images would give the same ranges
CALIBRATION_TENSORS = 8  # more, as a sample may be a single token or frame
TOKEN_IDS = 30000  # every vocabulary in the zoo has at least this many
QUANTIZED_OPERATORS = {"DequantizeLinear", "DynamicQuantizeLinear", "MatMulNBits"}


def _images(port: Any, folder: Path) -> Feeds:
    """Also writes the calibration images as files."""
    shape = (1 + CALIBRATION_IMAGES, *port.shape[2:], 3)
    images = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    folder.mkdir()
    for index, pixels in enumerate(images[1:]):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    normalised = (images.astype(np.float32) / 255 - MEAN) / STD
    return {port.name: np.ascontiguousarray(normalised.transpose(0, 3, 1, 2)[:, np.newaxis])}


def _tensors(ports: list[Any]) -> Feeds:
    """Noise for floats. Integer inputs are known by the names that the transformers library gives them."""
    random = np.random.default_rng(0)
    shapes = {port.name: (1 + CALIBRATION_TENSORS, *port.shape) for port in ports}

    def values(port: Any) -> NDArray[Any]:
        shape = shapes[port.name]
        match port.type, port.name:
            case "tensor(float)", _:
                return random.standard_normal(shape, np.float32)
            case "tensor(int64)", "input_ids":
                return random.integers(0, TOKEN_IDS, shape)
            case "tensor(int64)", "attention_mask":
                return np.ones(shape, np.int64)
            case "tensor(int64)", "token_type_ids":
                return np.zeros(shape, np.int64)
            case "tensor(int64)", "position_ids":  # the new tokens are the last that the mask covers
                positions = np.arange(shapes.get("attention_mask", shape)[-1])
                return np.broadcast_to(positions[-shape[-1] :], shape).copy()
        raise ValueError(f"the benchmark has no values for input '{port.name}', a {port.type}")

    return {port.name: values(port) for port in ports}


def _seeded(ports: list[Any], folder: Path) -> Feeds:
    for port in ports:
        if not all(isinstance(size, int) for size in port.shape):
            raise ValueError(f"input '{port.name}' has the shape {port.shape}, which is not fixed")
    is_image = is_one_image([port.shape for port in ports])
    return _images(ports[0], folder / "images") if is_image else _tensors(ports)


def write_samples(model: Path, folder: Path, samples: Feeds | None = None) -> None:
    """Writes the files that `Network` reads. The first sample is timed, and the others are for calibration.

    By default the samples are seeded, and ValueError is raised for an input that cannot be filled.
    """
    session = reference_session(model)
    samples = samples or _seeded(session.get_inputs(), folder)
    checked = {name: values[0] for name, values in samples.items()}
    for index, value in enumerate(checked.values()):
        np.save(folder / f"input_{index}.npy", value)
    save_outputs(session.run(None, checked), folder)
    calibration: dict[str, Any] = {name: values[1:] for name, values in samples.items()}
    np.savez(folder / "calibration.npz", **calibration)
    facts = {
        "inputs": list(samples),
        "outputs": [output.name for output in session.get_outputs()],
        "quantized": any(node.op_type in QUANTIZED_OPERATORS for node in onnx.load(model).graph.node),
    }
    (folder / "network.json").write_text(json.dumps(facts))
