"""The results as Markdown tables, and as JSON."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from network import Precision
from peers import PEERS
from timing import Result

OURS = "edgewise"
TITLES = {OURS: OURS} | {name: title for name, (title, _) in PEERS.items()}
MIB = 1 << 20


@dataclass(frozen=True)
class Case:
    """One network at one precision and thread count, with every engine's result."""

    network: str
    precision: Precision
    threads: int
    peak_ms: float | None  # the time of its MACs at the measured peak of that many cores
    results: dict[str, Result]

    def timed(self, engine: str) -> Result | None:
        result = self.results.get(engine)
        return None if result is None or result.failure else result

    def ratio(self, peers: Iterable[str], figure: Callable[[Result], float] = lambda x: x.ms) -> float | None:
        """The least figure of those peers, over ours."""
        theirs = [figure(result) for peer in peers if (result := self.timed(peer))]
        ours = self.timed(OURS)
        return min(theirs) / figure(ours) if theirs and ours else None

    def load_ratio(self) -> float | None:
        return self.ratio(["onnxruntime"], lambda result: result.load_ms)

    def memory_fraction(self) -> float | None:
        """Ours over ONNX Runtime's."""
        ratio = self.ratio(["onnxruntime"], lambda result: result.peak_rss_bytes)
        return 1 / ratio if ratio else None

    def share_of_peak(self) -> float | None:
        ours = self.timed(OURS)
        return self.peak_ms / ours.ms if self.peak_ms and ours else None

    def as_json(self) -> dict[str, Any]:
        def result_json(result: Result) -> dict[str, Any]:
            figures = () if result.failure else ("ms", "load_ms", "peak_rss_bytes")
            return asdict(result) | {figure: getattr(result, figure) for figure in figures}

        return {
            "network": self.network,
            "precision": self.precision,
            "threads": self.threads,
            "share_of_peak": self.share_of_peak(),
            "engines": {engine: result_json(result) for engine, result in self.results.items()},
        }


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None


def cell(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)


def thread_count(threads: int) -> str:
    return f"{threads} thread{'s' if threads > 1 else ''}"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Columns are padded, so that a terminal shows them well too."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    lines.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _table(
    cases: Sequence[Case],
    figure: Callable[[Result], str],
    ratios: Mapping[str, tuple[Callable[[Case], float | None], str]],
) -> str:
    """A column of `figure` for each engine, then one for each ratio, with its format and its mean."""
    engines = list(cases[0].results)
    ratios = {title: column for title, column in ratios.items() if any(map(column[0], cases))}
    rows = [["Network", *(TITLES[engine] for engine in engines), *ratios]]
    for case in cases:
        figures = ("failed" if result.failure else figure(result) for result in case.results.values())
        rows.append([case.network, *figures, *(cell(ratio(case), form) for ratio, form in ratios.values())])
    if ratios:
        means = (cell(geometric_mean(map(ratio, cases)), form) for ratio, form in ratios.values())
        rows.append(["geometric mean", *("" for _ in engines), *means])
    return markdown(rows)


def section(cases: Sequence[Case]) -> str:
    """The tables of cases that share a precision and a thread count."""

    def against(*peers: str) -> tuple[Callable[[Case], float | None], str]:
        return lambda case: case.ratio(peers), ".2f"

    speed = {f"vs {TITLES[peer]}": against(peer) for peer in PEERS}
    speed |= {"vs best": against(*PEERS), "of peak": (Case.share_of_peak, ".0%")}
    cost = {
        "load, times quicker": (Case.load_ratio, ".1f"),
        "memory, fraction": (Case.memory_fraction, ".2f"),
    }
    parts = [
        f"## {cases[0].precision}, {thread_count(cases[0].threads)}\n",
        "Milliseconds for a run. A ratio is the peer's time over ours.\n",
        _table(cases, lambda result: f"{result.ms:.2f}", speed),
        "Load in milliseconds / peak memory in MiB, then ours against ONNX Runtime's.\n",
        _table(cases, lambda result: f"{result.load_ms:.1f} / {result.peak_rss_bytes / MIB:.0f}", cost),
    ]
    failures = "".join(
        f"- {TITLES[engine]} failed on {case.network}: `{result.failure.replace('`', '')}`\n"
        for case in cases
        for engine, result in case.results.items()
        if result.failure
    )
    return "\n".join([*parts, failures] if failures else parts)


def checks_section(cases: Sequence[Case]) -> str:
    """What the check found, for cases that share a precision and a thread count."""
    if cases[0].precision == "fp32":
        heading = "## fp32 outputs\n\nThe largest error, over the output's largest value.\n\n"
        return heading + _table(cases, lambda result: cell(result.agreement, ".1e"), {})
    heading = "## int8 recipes\n\nEach with the cosine between its output and the float one.\n\n"
    return heading + _table(cases, lambda result: f"{result.recipe} {cell(result.agreement, '.3f')}", {})
