"""How bench/quantization finds the quickest variant within a point of float."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from harness import REPOSITORY

sys.path.append(str(REPOSITORY))
from bench.common.network import Failure
from bench.compiler.quantization.quickest.budget import Budget
from bench.compiler.quantization.quickest.selection import select

SAMPLES, FLOAT_MISSES = 400, 40


@pytest.fixture
def budget():
    """The right class is 0, and the float model is least sure of the last samples."""
    margins = np.arange(SAMPLES, 0, -1, dtype=np.float32) - FLOAT_MISSES - 0.5
    return Budget(np.zeros(SAMPLES, np.int64), np.stack([margins, 0 * margins], axis=1))


@pytest.mark.parametrize(
    ("wrong", "misses", "runs"),
    [(range(44), 44, SAMPLES), (range(45), 45, SAMPLES), (range(300, 400), 45, 45), ((), 0, SAMPLES)],
)
def test_scoring_stops_only_once_the_budget_is_spent(budget, wrong, misses, runs):
    seen = []

    def engine(sample):
        seen.append(sample["index"])
        return [np.array([[0.5, sample["index"] in wrong]])]

    assert budget.count_misses(engine, [{"index": index} for index in range(SAMPLES)]) == misses
    assert len(seen) == len(set(seen)) == runs
    assert (budget.allowed_misses, budget.change(44)) == (44, -1)


@dataclass
class Fake:
    folder: Path
    ms: float | None  # None is a failure
    misses: int

    @property
    def name(self):
        return self.folder.name

    def trial_ms(self):
        if self.ms is None:
            raise Failure("no converter")
        return self.ms

    def count_misses(self, budget):
        return self.misses


def test_the_quickest_within_the_budget_and_a_close_second_are_chosen(budget, tmp_path):
    variants = [
        {"float": (9, 40)},
        {"second": (2.4, 41)},
        {"broken": (None, 0)},
        {"ruined": (1, 300)},
        {"just over": (2, 45), "just within": (2, 44), "its twin": (2, 40)},
    ]
    families = [[Fake(tmp_path / name, *values) for name, values in each.items()] for each in variants]

    def finalists(limit=np.inf, again=False):
        return [contender.name for contender, _ in select("peer", families, budget, limit, again)[0]]

    findings = {finding.variant: finding for finding in select("peer", families, budget, np.inf, False)[1]}
    assert [name for name in findings if findings[name].within_budget is False] == ["ruined", "just over"]
    assert findings["float"].within_budget is None and findings["broken"].failure == "no converter"
    assert finalists() == ["just within", "second"] and finalists(limit=1.5) == []

    families[2][0].ms = 0.5
    assert finalists() == ["just within", "second"]
    assert finalists(again=True) == ["broken"]
