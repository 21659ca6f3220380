"""A classifier of colours that is sensitive to each mistake in preprocessing."""

import numpy as np
import pytest
from harness import make_model, port
from onnx import helper
from PIL import Image

CLASSES = 12
COLOURS = np.random.default_rng(3).integers(20, 236, (CLASSES, 3))
PRESETS = {
    "imagenet": lambda rgb: (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "inception": lambda rgb: rgb / 127.5 - 1,
    "caffe": lambda rgb: rgb[:, ::-1] - [103.939, 116.779, 123.68],
    "unit": lambda rgb: rgb / 255,
}


def nearest_colour(preset, order=range(CLASSES)):
    """Its class k is the colour order[k], as that preset gives it."""
    centres = PRESETS[preset](np.vstack([COLOURS, [[-999] * 3]])[list(order)])
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["mean"], axes=[2, 3], keepdims=0),
        helper.make_node("Gemm", ["mean", "centres", "bias"], ["scores"], transB=1),
    ]
    weights = {"centres": np.float32(2 * centres), "bias": np.float32(-(centres**2).sum(1))}
    return make_model(nodes, [port("image", [1, 3, 4, 4])], [port("scores", [1, len(centres)])], weights)


@pytest.fixture
def swatches(tmp_path):
    random = np.random.default_rng(0)
    for index in range(6 * CLASSES):
        folder = tmp_path / f"swatches/{index % CLASSES}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(COLOURS[index % CLASSES] + random.integers(-5, 6, (4, 4, 3)))).save(
            folder / f"{index}.png"
        )
    return ("--data", "swatches")
