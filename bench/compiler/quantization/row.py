"""The measurements of one variant of one model."""

from dataclasses import dataclass


@dataclass
class Row:
    model: str
    variant: str
    tool: str | None = None  # the quantizer; None for the float model
    metric: str | None = None
    score: float | None = None  # a fraction of 1
    change: float | None = None  # from the float model's score
    interval: list[float] | None = None  # the change's paired 95% interval
    score_in_onnxruntime: float | None = None
    sqnr_db: float | None = None
    integer_macs: float | None = None
    onnx_bytes: int | None = None
    plan_bytes: int | None = None
    quantize_seconds: float | None = None
    peak_rss_bytes: int | None = None  # of the quantizer
    latency_ms: float | None = None
    baseline_latency_ms: float | None = None
    note: str | None = None
    error: str | None = None
