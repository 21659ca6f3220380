"""Times engines in turns, so that a change in the machine's speed falls on all of them alike."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from checks import agreement
from network import Array, Failure, Network, Precision

TURN_MS = 120
# A run this long is its own warm-up and its own average. If every engine takes so long, few rounds will do.
LONG_RUN_MS = 500
LONG_RUN_ROUNDS = 2


@dataclass(frozen=True)
class Turn:
    median_ms: float
    load_ms: float
    peak_rss_bytes: int


class Entrant(Protocol):
    """One engine, ready to run one network at one precision and thread count. Any call may raise Failure."""

    @property
    def recipe(self) -> str: ...

    def first_run(self) -> tuple[list[Array], float]:
        """The outputs for the network's sample, and about how many milliseconds a run takes."""

    def turn(self, warmup: int, runs: int) -> Turn: ...

    def close(self) -> None: ...


@dataclass
class Result:
    recipe: str = ""
    agreement: float | None = None  # see checks.agreement
    turns: list[Turn] = field(default_factory=list)
    failure: str | None = None

    @property
    def ms(self) -> float:
        return min(turn.median_ms for turn in self.turns)  # a shared host slows whole turns, never speeds one

    @property
    def load_ms(self) -> float:
        return statistics.median(turn.load_ms for turn in self.turns)

    @property
    def peak_rss_bytes(self) -> int:
        return max(turn.peak_rss_bytes for turn in self.turns)


def take_turn(entrant: Entrant, run_ms: float) -> Turn:
    runs = max(1, round(TURN_MS / run_ms))
    return entrant.turn(0 if run_ms > LONG_RUN_MS else max(1, runs // 3), runs)


def contest(
    engines: Mapping[str, Callable[[], Entrant]], network: Network, precision: Precision, rounds: int
) -> dict[str, Result]:
    """Checks each engine's outputs, then times those that passed. They take turns to go first."""
    results = {name: Result() for name in engines}
    expected = network.expected()
    with ExitStack() as stack:
        passed = []
        for name, enter in engines.items():
            result = results[name]
            try:
                entrant = enter()
                stack.callback(entrant.close)
                result.recipe = entrant.recipe
                outputs, run_ms = entrant.first_run()
                result.agreement = agreement(outputs, expected, precision)
                passed.append((entrant, run_ms, result))
            except Failure as failure:
                result.failure = str(failure)

        if all(run_ms > LONG_RUN_MS for _, run_ms, _ in passed):
            rounds = min(rounds, LONG_RUN_ROUNDS)
        for _ in range(rounds):
            for entrant, run_ms, result in passed:
                try:
                    if not result.failure:
                        result.turns.append(take_turn(entrant, result.ms if result.turns else run_ms))
                except Failure as failure:
                    result.failure = str(failure)
            passed = passed[1:] + passed[:1]
    return results
