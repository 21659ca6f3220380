"""The networks that are checked and timed, and how their seeded data is made."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.common.cache import CACHE_VERSION, cached_folder, content_hash
from bench.common.network import MEAN, STD, Array, Network, save_outputs
from bench.common.ort import reference_session

CLASSIFIERS = (
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "squeezenet1_1",
    "shufflenet_v2_x1_0",
    "hgnetv2_b2",
    "convnext_atto",
    "deit_tiny",
)
ALL_MODELS = (*CLASSIFIERS, "retinanet_r50")
CALIBRATION_IMAGES = 2  # random noise, so more images would give the same ranges


def _as_input(pixels: NDArray[np.uint8]) -> Array:
    normalised = (pixels.astype(np.float32) / 255 - MEAN) / STD
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[np.newaxis], np.float32)


def _write_data(model: Path, folder: Path) -> None:
    session = reference_session(model)
    (port,) = session.get_inputs()
    shape = (1 + CALIBRATION_IMAGES, *port.shape[2:], 3)
    images = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    sample, *calibration = map(_as_input, images)
    (folder / "images").mkdir()
    for index, pixels in enumerate(images[1:]):
        Image.fromarray(pixels).save(folder / "images" / f"{index}.png")
    np.save(folder / "sample.npy", sample)
    np.save(folder / "calibration.npy", calibration)
    ports = {"input": port.name, "outputs": [output.name for output in session.get_outputs()]}
    (folder / "ports.json").write_text(json.dumps(ports))
    save_outputs(session.run(None, {port.name: sample}), folder)


def prepare(model: Path, zoo: Path | None = None) -> Network:
    """Writes the model's seeded data into the folder ZOO-cache. ZOO defaults to the model's folder."""
    zoo = zoo or model.parent
    cache = zoo.with_name(f"{zoo.name}-cache")
    network = Network(model, cache / f"{model.stem}-{content_hash(model)}-v{CACHE_VERSION}")
    cached_folder(network.data, lambda folder: _write_data(model, folder))
    return network


def macs(network: Network) -> int | None:
    """The multiply-accumulates that tools/export_zoo counted, or None for any other model."""
    manifest = network.model.with_name("manifest.json")
    entry = json.loads(manifest.read_text()).get(network.name) if manifest.exists() else None
    return int(entry["macs"]) if entry else None
