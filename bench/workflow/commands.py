"""Times `eval`, `quantize` and a cached `sweep` as whole commands, on seeded tensors and one thread."""

import shutil
import subprocess
import timeit
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.common.network import Failure, Network
from bench.common.program import Edgewise
from bench.compiler.quantization.experiment import PEER_QUANTIZE
from bench.compiler.quantization.task import save_samples

# Each job's classifier, and its numbers of test and calibration samples.
JOBS = {"small": ("squeezenet1_1", 16, 16), "large": ("resnet50", 128, 32)}
ROUNDS = 3
HEADINGS = ("Job", "`eval`, s", "In the engine", "`quantize`, s", "Speedup", "First `sweep`, s", "Cached, s")


def _write_noise(file: Path, network: Network, count: int) -> None:
    ((name, sample),) = network.sample().items()
    random = np.random.default_rng(list(file.name.encode()))
    samples = [{name: random.standard_normal(sample.shape, np.float32)} for _ in range(count)]
    save_samples(file, samples, random.integers(0, network.expected()[0].size, count))


def measure(program: Edgewise, network: Network, job: str, folder: Path) -> list[str]:
    """The cells under HEADINGS."""
    _, tests, calibrations = JOBS[job]
    program = replace(program, cache=folder / "cache")
    test, calibration, output = folder / "test.npz", folder / "calib.npz", folder / "int8.onnx"
    _write_noise(test, network, tests)
    _write_noise(calibration, network, calibrations)
    model = shutil.copy(network.model, folder)  # ONNX Runtime's quantizer writes beside its input
    data, calib = ("--data", test, "--task", "classification"), ("--calib", calibration)
    theirs = [
        str(word) for word in (*PEER_QUANTIZE, "ort", "MinMax", model, calibration, output, "--threads", 1)
    ]

    def sweep(expected: str) -> None:
        flags = ("--recipes", "fp16,int8-max", "--runs", 5, "--keep-timings", "-o", folder / "out")
        statuses = {
            step["status"] for step in program.execute(1, "sweep", model, *data, *calib, *flags)["jobs"]
        }
        if statuses != {expected}:
            raise Failure(f"the sweep's steps are {', '.join(sorted(statuses))}, not all {expected}")

    commands: list[Callable[[], object]] = [
        lambda: program.execute(1, "eval", model, *data, "--no-diagnosis"),
        lambda: program.execute(
            1, "quantize", model, "--recipe", "int8-max", *calib, "--fresh", "-o", output
        ),
        lambda: subprocess.run(theirs, check=True, capture_output=True),
        lambda: sweep("cached"),
    ]
    first_sweep = timeit.timeit(lambda: sweep("done"), number=1)
    rounds = [
        [
            program.execute(1, "bench", model, "--duration", 0.3)["latency_ms"]["median"] * tests / 1e3,
            *(timeit.timeit(command, number=1) for command in commands),
        ]
        for _ in range(ROUNDS)
    ]
    engine, evaluate, quantize, peer, cached_sweep = map(min, zip(*rounds, strict=True))
    return [
        f"{job}: {network.name}",
        f"{evaluate:.3g}",
        f"{engine / evaluate:.0%}",
        f"{quantize:.3g}",
        f"{peer / quantize:.1f}",
        f"{first_sweep:.3g}",
        f"{cached_sweep:.3g}",
    ]
