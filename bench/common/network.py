"""A network and its seeded data, as every engine sees them. Workers import this file: keep it small."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Feeds = dict[str, NDArray[Any]]  # by input name, in the graph's order
Precision = Literal["fp32", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "int8")
SAME_FILE = "same-file"  # the only recipe for a file that another tool quantized

# What `--preprocess imagenet` does to pixels that are scaled to 0..1.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


class Failure(Exception):
    """An engine could not convert, load or correctly run a network. The text says why, in one line."""


def is_one_image(shapes: Sequence[Sequence[int]]) -> bool:
    return len(shapes) == 1 and len(shapes[0]) == 4 and tuple(shapes[0][:2]) == (1, 3)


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
        """A folder of PNG files to calibrate on. It exists if the samples are seeded images."""
        return self.data / "images"

    @property
    def calibration_file(self) -> Path:
        """Has an array for each input, whose first axis counts the samples."""
        return self.data / "calibration.npz"

    def _facts(self) -> Any:
        return json.loads((self.data / "network.json").read_text())

    def input_names(self) -> list[str]:
        return list(self._facts()["inputs"])

    def output_names(self) -> list[str]:
        return list(self._facts()["outputs"])

    def takes_image(self) -> bool:
        """Whether the only input is an RGB image in NCHW."""
        return is_one_image([np.load(file, mmap_mode="r").shape for file in self.sample_files()])

    def is_quantized(self) -> bool:
        return bool(self._facts()["quantized"])

    def precisions(self) -> tuple[Precision, ...]:
        return ("int8",) if self.is_quantized() else PRECISIONS

    def sample_files(self) -> list[Path]:
        """The inputs that are checked and timed. They are not among the calibration samples."""
        return [self.data / f"input_{index}.npy" for index in range(len(self.input_names()))]

    def sample(self) -> Feeds:
        return dict(zip(self.input_names(), map(np.load, self.sample_files()), strict=True))

    def calibration(self) -> list[Feeds]:
        """The calibration samples. Images are preprocessed."""
        with np.load(self.calibration_file) as arrays:
            return [dict(zip(arrays, row, strict=True)) for row in zip(*arrays.values(), strict=True)]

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
