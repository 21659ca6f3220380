"""The two engines that run a task's samples: edgewise's own, and ONNX Runtime without optimizations."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.common.network import load_outputs
from bench.common.ort import create_session
from bench.common.program import Program
from bench.compiler.quantization.task import Arrays, Engine


def onnxruntime_engine(model: Path, threads: int) -> Engine:
    session = create_session(model, threads, optimize=False)
    return lambda inputs: list(session.run(None, inputs))


def edgewise_engine(edgewise: Program, plan: Path, threads: int, scratch: Path) -> Engine:
    def run(inputs: Arrays) -> list[NDArray[Any]]:
        flags = []
        for index, (name, array) in enumerate(inputs.items()):
            np.save(file := scratch / f"input_{index}.npy", array)
            flags += ["--input", f"{name}={file}"]
        edgewise.call("run", plan, *flags, "--threads", threads, "-o", scratch)
        return load_outputs(scratch)

    return run
