"""The shares of a variant that are quantized are of all its weights and MACs."""

import numpy as np
import pytest
from harness import make_model, port
from onnx.helper import make_node as node

RANDOM = np.random.default_rng(0)
HEAD_WEIGHTS, HEAD_MACS = 32 * 4, 6 * 32 * 4

# Nodes that make "h" of "x", both 6x1x32; their constants' shapes; and their weights and MACs.
BODIES = {
    "bilstm": (
        [node("LSTM", ["x", "w", "r"], ["g"], hidden_size=16, direction="bidirectional")],
        {"w": (2, 64, 32), "r": (2, 64, 16)},
        (2 * 64 * 48, 6 * 2 * 64 * 48),
    ),
    "gru": (
        [node("GRU", ["x", "w", "r"], ["g"], hidden_size=32)],
        {"w": (1, 96, 32), "r": (1, 96, 32)},
        (96 * 64, 6 * 96 * 64),
    ),
    "embedding": (
        [node("ArgMax", ["x"], ["ids"], axis=2), node("Gather", ["table", "ids"], ["g"])],
        {"table": (500, 32)},
        (500 * 32, 0),
    ),
    "positions": ([node("Add", ["x", "table"], ["g"])], {"table": (6, 1, 32)}, (6 * 32, 0)),
    "transposed": (
        [node("ConvTranspose", ["x", "w"], ["g"], pads=[2, 2], dilations=[2])],
        {"w": (1, 1, 3)},
        (3, 6 * 32 * 3),
    ),
    "activations": (
        [
            node("Transpose", ["x"], ["t"], perm=[0, 2, 1]),
            node("MatMul", ["t", "x"], ["s"]),
            node("MatMul", ["x", "s"], ["g"]),
        ],
        {},
        (0, 2 * 6 * 32 * 32),
    ),
}


@pytest.mark.parametrize("body", BODIES)
def test_what_stays_in_float_counts(edgewise, body):
    nodes, shapes, (weights, macs) = BODIES[body]
    tail = [node("Reshape", ["g", "rows"], ["h"]), node("MatMul", ["h", "head"], ["y"])]
    constants = {
        name: np.float32(RANDOM.normal(0, 0.2, shape)) for name, shape in (shapes | {"head": (32, 4)}).items()
    }
    model = make_model(
        nodes + tail, [port("x", [6, 1, 32])], [port("y", [6, 4])], constants | {"rows": [6, 32]}
    )
    np.save(edgewise.folder / "samples.npy", RANDOM.standard_normal((120, 1, 32), np.float32))
    quantize = ("quantize", edgewise.save(model), "--calib", "samples.npy", "-o", "variant.onnx", "--recipe")

    # This target takes no quantized tables or recurrent weights.
    shares = edgewise.json(*quantize, "int8-max", "--target", "tensorrt")["quantized"]
    assert (
        shares["weights"]
        == shares["weights_by_type"]["int8"]
        == pytest.approx(HEAD_WEIGHTS / (HEAD_WEIGHTS + weights), abs=1e-4)
    )
    assert shares["macs"] == shares["integer_macs"] == pytest.approx(HEAD_MACS / (HEAD_MACS + macs), abs=1e-4)
    shares = edgewise.json(*quantize, "fp16")["quantized"]
    assert (shares["weights_by_type"], shares["macs"], shares["integer_macs"]) == ({"float16": 1}, 1, 0)
    (counts,) = edgewise.json("inspect", "model.onnx")["models"]
    assert (counts["parameters"], counts["macs"]) == (HEAD_WEIGHTS + weights, HEAD_MACS + macs)
