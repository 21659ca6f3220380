"""The figures that edgewise must reach, and those that it aims for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from network import PRECISIONS, Precision
from peers import PEERS
from zoo import ALL_MODELS

from report import OURS, Case, cell, geometric_mean, markdown, thread_count

THREADS = (1, 2)
_MAIN_PEERS = ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Goal:
    measure: str
    required: float
    aim: float
    precisions: tuple[Precision, ...] = PRECISIONS  # each must reach it alone
    peers: tuple[str, ...] = ("onnxruntime",)
    figure: Callable[[Case], float | None] | None = None  # by default, the best peer's time over ours
    of_the_worst: bool = False  # by default, the geometric mean
    less_is_better: bool = False

    def of(self, case: Case) -> float | None:
        return self.figure(case) if self.figure else case.ratio(self.peers)

    def measured(self, cases: Sequence[Case], precision: Precision, threads: int) -> tuple[float | None, str]:
        """The figure, and the network that set it where one did."""
        chosen = (case for case in cases if (case.precision, case.threads) == (precision, threads))
        figures = [(figure, case.network) for case in chosen if (figure := self.of(case)) is not None]
        if figures and self.of_the_worst:
            return min(figures)
        return geometric_mean(figure for figure, _ in figures), ""

    def verdict(self, cases: Sequence[Case]) -> str:
        """Only a run of every network, at both thread counts and with the goal's peers, can judge it."""
        judged = [case for case in cases if case.network in ALL_MODELS and self.of(case) is not None]
        present = {
            (case.network, case.precision, case.threads)
            for case in judged
            if case.results.keys() >= {OURS, *self.peers}
        }
        settings = [(precision, threads) for precision in self.precisions for threads in THREADS]
        if any((network, *setting) not in present for network in ALL_MODELS for setting in settings):
            return "incomplete"
        figures = [figure for setting in settings if (figure := self.measured(judged, *setting)[0])]

        def reaches(bar: float) -> bool:
            return max(figures) <= bar if self.less_is_better else min(figures) >= bar

        return "aim met" if reaches(self.aim) else "met" if reaches(self.required) else "missed"


GOALS = (
    Goal("fp32, against the better of ONNX Runtime and OpenVINO", 1.25, 1.5, ("fp32",), _MAIN_PEERS),
    Goal("exact int8, against their best int8", 1.15, 1.5, ("int8",), _MAIN_PEERS),
    Goal("fp32 and int8, against the best of all peers", 1.05, 1.3, peers=tuple(PEERS)),
    Goal("the worst single network, against ONNX Runtime", 1.0, 1.2, of_the_worst=True),
    Goal("load with a warm cache, against ONNX Runtime's session creation", 10, 30, figure=Case.load_ratio),
    Goal("peak memory, over ONNX Runtime's", 1.0, 0.5, figure=Case.memory_fraction, less_is_better=True),
)


def summary(cases: Sequence[Case], thread_counts: Sequence[int]) -> str:
    rows = [["Measure", *map(thread_count, thread_counts), "Required", "Aim", "Verdict"]]
    for goal in GOALS:
        row = [goal.measure]
        for threads in thread_counts:
            figures = (goal.measured(cases, precision, threads) for precision in goal.precisions)
            row.append(" / ".join(f"{cell(figure)} {network}".strip() for figure, network in figures))
        bound = "<=" if goal.less_is_better else ">="
        rows.append([*row, f"{bound} {goal.required:g}", f"{bound} {goal.aim:g}", goal.verdict(cases)])
    count = len({case.network for case in cases})
    heading = f"## Summary\n\nGeometric means over {count} of the networks. Two figures are fp32 / int8.\n\n"
    return heading + markdown(rows)


def summary_json(cases: Sequence[Case], thread_counts: Sequence[int]) -> list[dict[str, Any]]:
    return [
        {
            "measure": goal.measure,
            "measured": [
                {
                    "precision": precision,
                    "threads": threads,
                    "value": goal.measured(cases, precision, threads)[0],
                }
                for threads in thread_counts
                for precision in goal.precisions
            ],
            "required": goal.required,
            "aim": goal.aim,
            "verdict": goal.verdict(cases),
        }
        for goal in GOALS
    ]
