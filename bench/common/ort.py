"""ONNX Runtime sessions on the CPU."""

from pathlib import Path
from typing import Any

import onnxruntime


def create_session(model: Path, threads: int, optimize: bool) -> Any:
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def reference_session(model: Path) -> Any:
    """Computes reference outputs. Graph optimizations are off, because they can change results."""
    return create_session(model, threads=1, optimize=False)
