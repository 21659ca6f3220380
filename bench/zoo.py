"""The networks that are checked and timed, and seeded data for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

MODELS = ("resnet18", "resnet50", "mobilenet_v2", "squeezenet1_1", "hgnetv2_b2")
ALL_MODELS = (
    *MODELS,
    "mobilenet_v3_large",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "convnext_atto",
    "deit_tiny",
    "retinanet_r50",
)
CALIBRATION_PICTURES = 8

Array = NDArray[np.float32]

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def _as_input(pixels: NDArray[np.uint8]) -> Array:
    normalised = (pixels.astype(np.float32) / 255 - _MEAN) / _DEVIATION
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[np.newaxis], np.float32)


@dataclass(frozen=True)
class Network:
    name: str
    model: Path
    folder: Path  # for everything that is made from the model
    input_name: str
    sample: Array
    pictures: Path  # a folder of PNG files to calibrate on
    calibration: list[Array]  # the same pictures, as `--preprocess imagenet` gives them

    @staticmethod
    def prepare(model: Path, folder: Path) -> "Network":
        (port,) = onnx.load(model).graph.input
        height, width = (dim.dim_value for dim in port.type.tensor_type.shape.dim[2:])
        shape = (1 + CALIBRATION_PICTURES, height, width, 3)
        sample, *others = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
        pictures = folder / "pictures"
        pictures.mkdir(parents=True)
        for index, pixels in enumerate(others):
            Image.fromarray(pixels).save(pictures / f"{index}.png")
        calibration = [_as_input(pixels) for pixels in others]
        return Network(model.stem, model, folder, port.name, _as_input(sample), pictures, calibration)
