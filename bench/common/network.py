"""A network and its seeded data, as every engine sees them. Workers import this file: keep it small."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Precision = Literal["fp32", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "int8")

# What `--preprocess imagenet` does to pixels that are scaled to 0..1.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


class Failure(Exception):
    """An engine could not convert, load or correctly run a network. The text says why, in one line."""


@dataclass(frozen=True)
class Network:
    model: Path
    folder: Path  # caches everything that is derived from the model

    @property
    def name(self) -> str:
        return self.model.stem

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def images(self) -> Path:
        """A folder of PNG files to calibrate on."""
        return self.data / "images"

    @property
    def sample_file(self) -> Path:
        """The input that is checked and timed. It is not a calibration image."""
        return self.data / "sample.npy"

    def sample(self) -> Array:
        sample: Array = np.load(self.sample_file)
        return sample

    def calibration(self) -> list[Array]:
        """The calibration images, preprocessed."""
        return list(np.load(self.data / "calibration.npy"))

    def input_name(self) -> str:
        return str(json.loads((self.data / "ports.json").read_text())["input"])

    def output_names(self) -> list[str]:
        return list(json.loads((self.data / "ports.json").read_text())["outputs"])

    def has_matmul(self) -> bool:
        """Some recipes apply only to networks with a MatMul, such as transformers."""
        import onnx  # here, as only a conversion needs it

        return any(node.op_type == "MatMul" for node in onnx.load(self.model).graph.node)

    def expected(self) -> list[Array]:
        """The reference outputs for the sample."""
        return load_outputs(self.data)


def save_outputs(outputs: list[Array], folder: Path) -> None:
    for index, output in enumerate(outputs):
        np.save(folder / f"output_{index}.npy", output)


def load_outputs(folder: Path) -> list[Array]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]
