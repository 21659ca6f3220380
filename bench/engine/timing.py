"""Times engines in interleaved rounds, so that drift in the machine's speed affects them all equally."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from bench.common.checks import agreement
from bench.common.network import Array, Failure, Network, Precision

ROUND_MS = 120  # for each engine
# A run this long needs no warm-up or repetition. If every engine is this slow, there are fewer rounds.
LONG_RUN_MS = 500
LONG_RUN_ROUNDS = 2


@dataclass(frozen=True)
class Measurement:
    median_ms: float
    load_ms: float
    peak_rss_bytes: int


class Candidate(Protocol):
    """One engine, ready to run one network at one precision and thread count. Any call may raise Failure."""

    @property
    def recipe(self) -> str: ...

    def first_run(self) -> tuple[list[Array], float]:
        """The outputs for the network's sample, and about how many milliseconds a run takes."""

    def measure(self, warmup: int, runs: int) -> Measurement: ...

    def close(self) -> None: ...


@dataclass
class Result:
    recipe: str = ""
    agreement: float | None = None  # see checks.agreement
    turns: list[Measurement] = field(default_factory=list)  # one for each round
    failure: str | None = None

    @property
    def ms(self) -> float:
        return min(turn.median_ms for turn in self.turns)  # other load can only slow a round

    @property
    def load_ms(self) -> float:
        return statistics.median(turn.load_ms for turn in self.turns)

    @property
    def peak_rss_bytes(self) -> int:
        return max(turn.peak_rss_bytes for turn in self.turns)


def measure_round(candidate: Candidate, run_ms: float) -> Measurement:
    runs = max(1, round(ROUND_MS / run_ms))
    return candidate.measure(0 if run_ms > LONG_RUN_MS else max(1, runs // 3), runs)


def run_rounds(
    engines: Mapping[str, Callable[[], Candidate]], network: Network, precision: Precision, rounds: int
) -> dict[str, Result]:
    """Checks each engine's outputs, then times the engines that passed. The order rotates every round."""
    results = {name: Result() for name in engines}
    expected = network.expected()
    with ExitStack() as stack:
        passed = []
        for name, create in engines.items():
            result = results[name]
            try:
                candidate = create()
                stack.callback(candidate.close)
                result.recipe = candidate.recipe
                outputs, run_ms = candidate.first_run()
                result.agreement = agreement(outputs, expected, precision)
                passed.append((candidate, run_ms, result))
            except Failure as failure:
                result.failure = str(failure)

        if all(run_ms > LONG_RUN_MS for _, run_ms, _ in passed):
            rounds = min(rounds, LONG_RUN_ROUNDS)
        for _ in range(rounds):
            for candidate, run_ms, result in passed:
                try:
                    if not result.failure:
                        result.turns.append(measure_round(candidate, result.ms if result.turns else run_ms))
                except Failure as failure:
                    result.failure = str(failure)
            passed = passed[1:] + passed[:1]
    return results
