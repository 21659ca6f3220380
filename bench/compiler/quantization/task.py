"""What the benchmark needs of a model: a float file, calibration and test samples, and a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from bench.common.program import Program

Arrays = dict[str, NDArray[Any]]
# One inference, from inputs by name to outputs in the model's order.
Engine = Callable[[Arrays], list[NDArray[Any]]]
Domain = Literal["classifiers", "detectors", "text", "speech"]

LABELS = "labels"
SQNR_SAMPLES = 100


def load_samples(file: Path) -> list[Arrays]:
    """Splits an .npz file into the inputs of each inference."""
    arrays = {name: array for name, array in np.load(file).items() if name != LABELS}
    return [dict(zip(arrays, rows, strict=True)) for rows in zip(*arrays.values(), strict=True)]


def save_samples(file: Path, samples: list[Arrays], labels: object = None) -> None:
    arrays: dict[str, Any] = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    if labels is not None:
        arrays[LABELS] = labels
    np.savez(file, **arrays)


@dataclass
class Task(ABC):
    """`prepare` writes the float model and its samples into `folder`, where the other methods read them."""

    source: Path  # the trained model
    data: Path  # the folder of datasets
    folder: Path

    domain: ClassVar[Domain]
    metric: ClassVar[str]

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def calibration(self) -> Path:
        return self.folder / "calib.npz"

    @abstractmethod
    def datasets(self) -> list[Path]:
        """The files that the samples come from. With the model's, their contents are the cache key."""

    @abstractmethod
    def prepare(self, edgewise: Program) -> None: ...

    def calibration_flags(self) -> list[object]:
        return ["--calib", self.calibration]

    def eval_flags(self) -> list[object] | None:
        """The flags with which `edgewise eval` computes the metric, if it can."""
        return None


class TensorTask(Task):
    """A task whose inputs are ready tensors, so that any engine can run it."""

    @property
    def test(self) -> Path:
        return self.folder / "test.npz"

    @cached_property
    def test_samples(self) -> list[Arrays]:
        return load_samples(self.test)

    @property
    def labels(self) -> NDArray[Any]:
        return np.asarray(np.load(self.test)[LABELS])

    def outputs(self, engine: Engine, every: int = 1) -> NDArray[Any]:
        """The model's first output for each test sample, or for one in `every`."""
        return np.concatenate([engine(sample)[0] for sample in self.test_samples[::every]])

    def sqnr_stride(self) -> int:
        """The SQNR is measured on one test sample in this many."""
        return max(1, len(self.test_samples) // SQNR_SAMPLES)

    @abstractmethod
    def score(self, outputs: NDArray[Any], reference: NDArray[Any]) -> float:
        """The metric, from a variant's outputs and the float model's."""


class Classification(TensorTask):
    metric = "top1"

    def eval_flags(self) -> list[object]:
        return ["--data", self.test, "--task", "classification"]

    def score(self, outputs: NDArray[Any], reference: NDArray[Any]) -> float:
        return float((outputs.reshape(len(outputs), -1).argmax(1) == self.labels).mean())
