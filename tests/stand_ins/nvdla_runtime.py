"""NVDLA's runtime. OpenCV runs the layers one at a time, and each result is rounded as the table says."""

import json
import re
import struct
import sys
import time
from pathlib import Path

from common import deliver, parse_flags


def fail(text):
    print(f"(DLA_TEST) Error 0x00000004: {text}")
    sys.exit(1)


def run_layer(layer, weights, blobs):
    bottoms = list(dict.fromkeys(re.findall(r'bottom: "(.*)"', layer)))
    text = "".join(
        f'input: "{name}" input_shape {{ {" ".join(f"dim: {n}" for n in blobs[name].shape)} }}\n'
        for name in bottoms
    )
    text += layer
    network = cv2.dnn.readNetFromCaffe(
        np.frombuffer(text.encode(), np.uint8), np.frombuffer(weights, np.uint8)
    )
    for name in bottoms:
        network.setInput(blobs[name], name)
    output = network.forward()
    return output.reshape(*output.shape, 1, 1) if output.ndim == 2 else output


def rounded(values, scale):
    if not scale:
        return values.astype(np.float16).astype(np.float32)
    return (np.clip(np.rint(values / scale), -128, 127) * scale).astype(np.float32)


FLAGS = parse_flags({"--loadable", "--image"}, {"-h"}, fail)
if "--loadable" not in FLAGS:
    print("Usage: nvdla_runtime [-options] --loadable <loadable_file>")
    sys.exit(1)

import cv2  # noqa: E402
import numpy as np  # noqa: E402

loadable = Path(FLAGS["--loadable"]).read_bytes()
if loadable[4:8] != b"NVDA":
    fail("runtime->load failed")
description, _, weights = loadable[8:].partition(b"\n")
prototxt, table = json.loads(description).values()
first, *layers = re.findall(r"^layer \{.*?^\}\n", prototxt, re.DOTALL | re.MULTILINE)
shape = [int(size) for size in re.findall(r"dim: (\d+)", first)]

image = Path(FLAGS["--image"])
if image.suffix == ".pgm" and not re.match(rb"P5\n\d+ \d+\n255\n", image.read_bytes()):
    fail("Unexpected PGM header")
pixels = np.zeros(shape, np.float32)
if image.suffix in (".pgm", ".jpg"):
    pixels = np.float32(np.atleast_3d(cv2.imread(str(image), cv2.IMREAD_UNCHANGED))).transpose(2, 0, 1)[None]
else:
    print("Unknown image type")
if list(pixels.shape) != shape:
    fail("Mismatched width or height")

start = time.perf_counter()
blobs = {"data": np.float32(np.rint(pixels * 127 / 255) * table["data"]["scale"]) if table else pixels}
for layer in layers:
    name = re.search(r'name: "(.*)"', layer)[1]
    scale = table and table[name]["scale"]
    inputs = blobs
    if table and re.search('"Pooling"|"Concat"', layer):  # these pass quantized values on unchanged
        inputs = {other: np.float32(blob / table[other]["scale"] * scale) for other, blob in blobs.items()}
    blobs[name] = output = rounded(run_layer(layer, weights, inputs), scale)
print(f"execution time = {1e6 * (time.perf_counter() - start):f} s")

channels, height, width = output.shape[1:]
elements = np.rint(output / scale).astype(np.int8) if table else output.astype(np.float16)
header = b"DIMG" + struct.pack(
    "=8I", 0, 41 if table else 43, width, height, channels, 32 * width, 32 * width * height, 4096
)
deliver("run", {"output.dimg": header + elements.tobytes()})
print("Test pass")
