"""The benchmark's table. Of the variants that have only an SQNR, it shows each tool's best."""

import itertools
from collections.abc import Callable
from statistics import mean
from textwrap import shorten

from bench.compiler.quantization.row import Row
from bench.compiler.quantization.variants import EIGHT_BIT_RECIPES, INT8

# Each metric's name, and whether it is shown in percent.
METRICS = {
    "top1": ("top-1", True),
    "ap": ("AP", False),
    "spearman": ("Spearman", False),
    "wer": ("WER", True),
    "flipped": ("flipped", True),
}


def number(value: float | None, form: str, divisor: float = 1) -> str:
    return "" if value is None else format(value / divisor, form)


def points(row: Row, value: float | None, sign: str = "") -> str:
    if value is None or row.metric is None:
        return ""
    return f"{100 * value:{sign}.2f}" if METRICS[row.metric][1] else f"{value:{sign}.4f}"


def score(row: Row) -> str:
    if row.metric and row.tool is None:
        name, percent = METRICS[row.metric]
        return f"{name}{' %' * percent} {points(row, row.score)}"
    return points(row, row.score)


COLUMNS: dict[str, Callable[[Row], str]] = {
    "Score": score,
    "Change": lambda row: points(row, row.change, "+"),
    "95% interval": lambda row: " to ".join(points(row, end, "+") for end in row.interval or ()),
    "In ORT": lambda row: points(row, row.score_in_onnxruntime),
    "SQNR dB": lambda row: number(row.sqnr_db, ".1f"),
    "Int MACs": lambda row: number(row.integer_macs, ".1%"),
    "ONNX MB": lambda row: number(row.onnx_bytes, ".2f", 1e6),
    "Plan MB": lambda row: number(row.plan_bytes, ".2f", 1e6),
    "Quantize s": lambda row: number(row.quantize_seconds, ".1f"),
    "Peak MB": lambda row: number(row.peak_rss_bytes, ".0f", 1e6),
    "Latency ms": lambda row: number(row.latency_ms, ".3f"),
    "Baseline ms": lambda row: number(row.baseline_latency_ms, ".3f"),
}


def shown_rows(rows: list[Row]) -> list[tuple[str, Row]]:
    """One model's rows, each with its label."""
    shown = []
    for row in rows:
        if row.sqnr_db is None or row.score is not None:
            shown.append((row.variant, row))
            continue
        group = [other for other in rows if other.tool == row.tool and other.score is None and other.sqnr_db]
        if row is max(group, key=lambda other: other.sqnr_db or 0):
            shown.append((f"{row.variant} (best of {len(group)})", row))
    return shown


def format_table(rows: list[Row]) -> list[str]:
    columns = {title: cell for title, cell in COLUMNS.items() if any(map(cell, rows))}
    lines, notes = [["Model", "Variant", *columns]], [""]
    for model, group in itertools.groupby(rows, lambda row: row.model):
        for index, (label, row) in enumerate(shown_rows(list(group))):
            lines.append(["" if index else model, label, *(cell(row) for cell in columns.values())])
            notes.append(f"failed: {shorten(row.error, 110)}" if row.error else row.note or "")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell.rjust(widths[i]) if i > 1 else cell.ljust(widths[i]) for i, cell in enumerate(line))
        for line in lines
    )
    return [f"{line.rstrip()}  {note}".rstrip() for line, note in zip(padded, notes, strict=True)]


def summarize(rows: list[Row]) -> list[str]:
    """int8's mean and worst results over the image classifiers, whose rows these are."""
    ours = {row.model: row for row in rows if row.variant == INT8.name and row.score is not None}
    if not ours:
        return []
    changes = [(100 * (row.change or 0), model) for model, row in ours.items()]
    macs = [(row.integer_macs or 0, model) for model, row in ours.items()]
    margins = [
        ((ours[row.model].sqnr_db or 0) - row.sqnr_db, f"{row.model}, against {row.variant}")
        for row in rows
        if row.model in ours
        and row.sqnr_db is not None
        and (row.tool != INT8.tool or row.variant in EIGHT_BIT_RECIPES)
    ]
    lines = [
        "",
        f"int8 on {len(ours)} image classifiers:",
        f"  mean change in top-1: {mean(change for change, _ in changes):+.2f} points",
        "  worst change in top-1: {:+.2f} points ({})".format(*min(changes)),
        "  lowest share of integer MACs: {:.1%} ({})".format(*min(macs)),
    ]
    if margins:
        lines.append("  lowest SQNR margin over another 8-bit recipe: {:+.1f} dB ({})".format(*min(margins)))
    return lines
