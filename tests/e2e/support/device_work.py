"""Small jobs for the tests of devices, and what must come of them anywhere."""

import signal
import subprocess
from contextlib import contextmanager

import numpy as np
from harness import REPOSITORY, make_model, port
from onnx import helper

DEMO = REPOSITORY / "demo/fashion_mnist.onnx"
FASHION = "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz"
PICTURES = 1000
PICTURE_BYTES = PICTURES * 28 * 28
PROBE_BYTES = 32 * 28 * 28 * 4  # what a sweep validates on, as float32
DATA = ("--data", FASHION, "--preprocess", "unit", "--limit", PICTURES, "--threads", 1)
EVAL = ("eval", DEMO, *DATA)
SWEEP = ("sweep", DEMO, *DATA, "--calib-samples", 16, "--max-drop", 100, "--runs", 1, "--warmup", 1)
SWEEP += ("--recipes", "fp16,int8-max")


def scores(document):
    """What must not depend on the device, or on what befell its link."""
    rows = document.get("results", [document])
    return [(row.get("recipe"), row["samples"], row["metrics"], row["scores_hash"]) for row in rows]


def sent(document):
    (link,) = document["links"]
    return link["sent_bytes"]


def convolution(channels, side):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1, 1, 1])
    shape = [1, channels, side, side]
    weights = {"w": np.ones((channels, channels, 3, 3), np.float32)}
    return make_model([node], [port("x", shape)], [port("y", shape)], weights)


@contextmanager
def started(edgewise, *arguments):
    """The program, left running."""
    with subprocess.Popen(
        edgewise.command(*arguments),
        cwd=edgewise.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as host:
        try:
            yield host
        finally:
            host.kill()
