"""The table and the JSON of the section `quickest`."""

from dataclasses import asdict
from statistics import geometric_mean
from typing import Any

from bench.compiler.quantization.quickest.budget import POINTS
from bench.compiler.quantization.quickest.race import THREAD_COUNTS, Race, Timing
from bench.engine.report import EDGEWISE, TITLES, markdown, thread_count


def _mean(races: list[Race], threads: int) -> float | None:
    speedups = [race.speedup(threads) for race in races if race.timings]
    return geometric_mean(speedups) if speedups else None


def _cells(timing: Timing) -> list[str]:
    finalist = timing.finalist
    engine = "" if finalist.engine == EDGEWISE else f"{TITLES[finalist.engine]}: "
    return [f"{engine}{finalist.variant}", f"{finalist.change_points:+.2f}", f"{timing.ms:.3g}"]


def as_markdown(races: list[Race]) -> str:
    parts = []
    timed = [race for race in races if race.timings]
    for threads in THREAD_COUNTS if timed else ():
        table = [["Model", "edgewise", "Change", "ms", "Quickest peer", "Change", "ms", "Speedup"]]
        for race in timed:
            ours, theirs = (_cells(race.quickest(threads, ours)) for ours in (True, False))
            table.append([race.model, *ours, *theirs, f"{race.speedup(threads):.2f}"])
        parts += [
            f"The quickest variants within {POINTS} point of float, with {thread_count(threads)}:\n",
            markdown(table),
            f"Geometric mean of the speedup on {len(timed)} classifiers: {_mean(timed, threads):.2f}\n",
        ]
    for race in races:
        failed = (finding for finding in race.findings if finding.failure)
        parts += [f"- {race.model}: {TITLES[f.engine]} failed with {f.variant}: {f.failure}" for f in failed]
    return "\n".join(parts)


def as_json(races: list[Race]) -> dict[str, Any]:
    return {
        "models": [asdict(race) for race in races],
        "speedup": [{"threads": threads, "value": _mean(races, threads)} for threads in THREAD_COUNTS],
    }
