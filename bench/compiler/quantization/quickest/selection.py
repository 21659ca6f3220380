"""Finds the quickest of one engine's variants that keep the budget, with as little scoring as it can."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench.common.cache import cached_json
from bench.common.network import Failure
from bench.compiler.quantization.quickest.budget import Budget
from bench.compiler.quantization.quickest.contenders import Contender, Family

# A trial is rough, and another thread count may change the order, so a close second is timed as well.
MAX_FINALISTS = 2
CLOSE = 1.25


@dataclass
class Finding:
    """What became of one variant. It has no `within_budget` if it was too slow to be worth scoring."""

    engine: str
    variant: str
    trial_ms: float | None = None
    within_budget: bool | None = None
    change_points: float | None = None  # in top-1, if that is within the budget
    failure: str | None = None


def _cached(contender: Contender, finding: Finding, step: str, measure: Callable[[], float]) -> float | None:
    """A failure is cached too, and goes into the finding."""

    def attempt() -> dict[str, object]:
        print(f"  {finding.engine}, {finding.variant}: {step}", file=sys.stderr, flush=True)
        try:
            return {"value": measure()}
        except Failure as failure:
            return {"failure": str(failure)}

    result = cached_json(contender.folder / f"{step}.json", attempt)
    finding.failure = result.get("failure")
    return None if finding.failure else float(result["value"])


def _keeps_budget(contender: Contender, finding: Finding, budget: Budget) -> bool:
    misses = _cached(contender, finding, "score", partial(contender.count_misses, budget))
    if misses is not None:
        finding.within_budget = misses <= budget.allowed_misses
        finding.change_points = budget.change(int(misses)) if finding.within_budget else None
    return bool(finding.within_budget)


def _forget_trial_and_failures(family: Family) -> None:
    for contender in family:
        for file in contender.folder.glob("*.json"):
            if file.stem == "trial" or "failure" in json.loads(file.read_text()):
                file.unlink()


def select(
    engine: str, families: list[Family], budget: Budget, limit: float, again: bool
) -> tuple[list[tuple[Contender, Finding]], list[Finding]]:
    """The finalists, and a finding for every variant.

    A variant whose trial takes over `limit` milliseconds is not scored. `again` repeats trials and failures.
    """
    findings, timed = [], []
    for family in families:
        members = [(contender, Finding(engine, contender.name)) for contender in family]
        findings += [finding for _, finding in members]
        if again:
            _forget_trial_and_failures(family)
        if ms := _cached(*members[0], "trial", family[0].trial_ms):
            timed.append((ms, members))
            for _, finding in members:
                finding.trial_ms = ms

    finalists: list[tuple[Contender, Finding]] = []
    for ms, members in sorted(timed, key=lambda pair: pair[0]):
        if ms > limit or len(finalists) == MAX_FINALISTS:
            break
        if passed := next((member for member in members if _keeps_budget(*member, budget)), None):
            finalists.append(passed)
            limit = min(limit, CLOSE * ms)
    return finalists, findings
