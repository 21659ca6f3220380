"""The time and memory of entropy calibration, beside ONNX Runtime's."""

import itertools
import subprocess
import time
from pathlib import Path

from bench.common.network import Failure
from bench.compiler.quantization.classifiers import ImageNet, imagenet_rows
from bench.compiler.quantization.experiment import PEER_QUANTIZE, Experiment
from bench.compiler.quantization.row import Row

MODELS = ("resnet18", "mobilenet_v2")


def run_measured(model: str, variant: str, *command: object) -> Row:
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *map(str, command)], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise Failure(" ".join(done.stderr.split()))
    seconds, peak = time.perf_counter() - start, int(done.stderr.splitlines()[-1]) * 1024
    return Row(model, variant, quantize_seconds=seconds, peak_rss_bytes=peak)


def measure_calibration(experiment: Experiment) -> list[Row]:
    """edgewise also runs on ten times the images, to show whether its memory grows with their number."""
    name, task, threads = experiment.name, experiment.task, ("--threads", experiment.threads)
    assert isinstance(task, ImageNet)
    listing, output = experiment.scratch / "images.txt", experiment.scratch / "calibrated.onnx"
    files: list[Path] = [file for file, _ in imagenet_rows(task.data)]
    listing.write_text("".join(f"{file}\n" for file in itertools.islice(itertools.cycle(files), 1000)))
    ours = (experiment.edgewise.program, "quantize", task.model, "--recipe", "int8-entropy", "--fresh")
    flags = ("--calib", listing, "--preprocess", "imagenet", "-o", output, *threads)
    theirs = (*PEER_QUANTIZE, "ort", "Entropy", task.model, task.calibration, output, *threads)
    return [
        run_measured(name, "int8-entropy on 100 images", *ours, *flags, "--calib-samples", 100),
        run_measured(name, "int8-entropy on 1,000 images", *ours, *flags, "--calib-samples", 1000),
        run_measured(name, "ort Entropy on 100 images", *theirs),
    ]
