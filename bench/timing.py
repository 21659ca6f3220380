"""Times engines in turns, so that a change in the machine's speed falls on all of them alike."""

import statistics
from collections.abc import Sequence

from engines import Candidate, Engine, Precision
from zoo import Network

TRIAL_ROUNDS = 3
TRIAL_RUNS = 5
LEAST_RUNS = 10
ROUND_MS = 500


def _interleaved_ms(candidates: Sequence[Candidate], rounds: int, runs: int) -> list[float]:
    """Each candidate's median over its rounds' medians. They take turns to go first."""
    medians: list[list[float]] = [[] for _ in candidates]
    for first in range(rounds):
        for turn in range(len(candidates)):
            index = (first + turn) % len(candidates)
            medians[index].append(candidates[index].median_ms(runs))
    return [statistics.median(times) for times in medians]


def _quickest(candidates: Sequence[Candidate]) -> tuple[float, Candidate]:
    times = _interleaved_ms(candidates, TRIAL_ROUNDS if len(candidates) > 1 else 1, TRIAL_RUNS)
    return min(zip(times, candidates, strict=True), key=lambda pair: pair[0])


def compare(
    ours: Engine, peers: Sequence[Engine], networks: Sequence[Network], precision: Precision, rounds: int
) -> None:
    print(f"\n{precision + ', ms':<16}{ours.name:>10}" + "".join(f"{p.name:>24}{'ratio':>7}" for p in peers))
    ratios: list[list[float]] = []
    for network in networks:
        trials = [_quickest(engine.candidates(network, precision)) for engine in (ours, *peers)]
        chosen = [candidate for _, candidate in trials]
        runs = max(LEAST_RUNS, round(ROUND_MS / max(ms for ms, _ in trials)))
        our_ms, *their_ms = _interleaved_ms(chosen, rounds, runs)
        ratios.append([ms / our_ms for ms in their_ms])
        cells = (
            f"{peer.label:>16}{ms:8.2f}{ms / our_ms:7.2f}"
            for peer, ms in zip(chosen[1:], their_ms, strict=True)
        )
        print(f"{network.name:<16}{our_ms:10.2f}{''.join(cells)}", flush=True)
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"{'geometric mean':<26}" + "".join(f"{mean:31.2f}" for mean in means))
