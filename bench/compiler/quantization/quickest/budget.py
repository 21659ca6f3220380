"""The accuracy that a variant must keep, and the test of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.compiler.quantization.task import Arrays, Engine

POINTS = 1


@dataclass
class Budget:
    """Counts in samples, so that rounding cannot decide a loss of exactly one point."""

    labels: NDArray[np.integer]
    logits: NDArray[np.float32]  # the float model's, with a row for each sample

    @property
    def float_misses(self) -> int:
        return int((self.logits.argmax(1) != self.labels).sum())

    @property
    def allowed_misses(self) -> int:
        return self.float_misses + POINTS * len(self.labels) // 100

    def change(self, misses: int) -> float:
        """From the float model's top-1, in points."""
        return 100 * (self.float_misses - misses) / len(self.labels)

    def count_misses(self, engine: Engine, samples: list[Arrays]) -> int:
        """Stops at the first miss that is over the budget. The hardest samples go first, to reach it soon."""
        at_label = np.arange(len(self.labels)), self.labels
        others = self.logits.copy()
        others[at_label] = -np.inf
        misses = 0
        for index in np.argsort(self.logits[at_label] - others.max(1), kind="stable"):
            misses += int(engine(samples[index])[0].argmax() != self.labels[index])
            if misses > self.allowed_misses:
                break
        return misses
