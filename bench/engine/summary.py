"""The ratios to the peers over all networks, for each precision and thread count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bench.common.network import PRECISIONS, Precision
from bench.engine.peers import PEERS
from bench.engine.report import Case, cell, geometric_mean, markdown, thread_count


@dataclass(frozen=True)
class Row:
    title: str
    ratio: Callable[[Case], float | None]
    precisions: tuple[Precision, ...] = PRECISIONS
    is_minimum: bool = False  # over the networks; otherwise the geometric mean

    def aggregate(
        self, cases: Sequence[Case], precision: Precision, threads: int
    ) -> tuple[float | None, str]:
        """The value and, for a minimum, the network that has it."""
        chosen = (case for case in cases if (case.precision, case.threads) == (precision, threads))
        ratios = [(ratio, case.network) for case in chosen if (ratio := self.ratio(case)) is not None]
        if ratios and self.is_minimum:
            return min(ratios)
        return geometric_mean(ratio for ratio, _ in ratios), ""


def _speedup_over(*peers: str) -> Callable[[Case], float | None]:
    return lambda case: case.ratio(peers)


_OVER_ORT_OR_OPENVINO = _speedup_over("onnxruntime", "openvino")
ROWS = (
    Row("fp32 speedup over the faster of ONNX Runtime and OpenVINO", _OVER_ORT_OR_OPENVINO, ("fp32",)),
    Row("int8 speedup over the faster of ONNX Runtime and OpenVINO", _OVER_ORT_OR_OPENVINO, ("int8",)),
    Row("speedup over the fastest peer", _speedup_over(*PEERS)),
    Row("lowest speedup of any network over ONNX Runtime", _speedup_over("onnxruntime"), is_minimum=True),
    Row("load speedup with a warm cache, over ONNX Runtime's session creation", Case.load_ratio),
    Row("peak memory, as a fraction of ONNX Runtime's", Case.memory_fraction),
)


def as_markdown(cases: Sequence[Case], thread_counts: Sequence[int]) -> str:
    table = [["Measure", *map(thread_count, thread_counts)]]
    for row in ROWS:
        cells = [row.title]
        for threads in thread_counts:
            values = (row.aggregate(cases, precision, threads) for precision in row.precisions)
            cells.append(" / ".join(f"{cell(value)} {network}".strip() for value, network in values))
        table.append(cells)
    count = len({case.network for case in cases})
    scope = f"Geometric means over {count} of the networks, against the peers that ran."
    return f"## Summary\n\n{scope} A pair is fp32 / int8.\n\n{markdown(table)}"


def as_json(cases: Sequence[Case], thread_counts: Sequence[int]) -> list[dict[str, Any]]:
    return [
        {
            "measure": row.title,
            "measured": [
                {
                    "precision": precision,
                    "threads": threads,
                    "value": row.aggregate(cases, precision, threads)[0],
                }
                for threads in thread_counts
                for precision in row.precisions
            ],
        }
        for row in ROWS
    ]
