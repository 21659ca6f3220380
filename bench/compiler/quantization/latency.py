"""Times plans, each with the build of edgewise that compiled it."""

from pathlib import Path

from bench.common.program import Program

ROUNDS = 5
ROUND_SECONDS = 0.2


def time_plans(plans: list[tuple[Program, Path]]) -> list[float]:
    """Each plan's lowest median, in milliseconds on one thread. The rounds alternate between the plans."""
    flags = ("--threads", 1, "--warmup", 1, "--duration", ROUND_SECONDS)
    rounds = [
        [edgewise.call("bench", plan, *flags)["latency_ms"]["median"] for edgewise, plan in plans]
        for _ in range(ROUNDS)
    ]
    return [min(medians) for medians in zip(*rounds, strict=True)]
