"""Every recipe on a network that mixes convolutions with the other general steps."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from one_node import Dice
from onnx.helper import make_node


def mixed_network():
    d = Dice(0)
    weights = {
        "down": d.array(8, 3, 3, 3) / 5,
        "up": d.array(8, 4, 2, 2) / 3,
        "head": d.array(4, 4, 1, 1) / 2,
        "gamma": d.array(4),
        "bias": d.array(4),
        "scales": np.float32([1, 1, 0.5, 2]),
        "grid": d.array(1, 5, 1, 2) / 2,
        "shape": [1, 4, 5],
        "w": d.array(1, 16, 4) / 2,
        "r": d.array(1, 16, 4) / 2,
        "axis": 0,
    }
    nodes = [
        make_node("Conv", ["image", "down"], ["a"], strides=[2, 2], pads=[1, 1, 1, 1]),
        make_node("ConvTranspose", ["a", "up"], ["b"], strides=[2, 2]),
        make_node("GroupNormalization", ["b", "gamma", "bias"], ["c"], num_groups=2),
        make_node("Resize", ["c", "", "scales"], ["d"], mode="linear"),
        make_node("Conv", ["d", "head"], ["e"]),
        make_node("GridSample", ["e", "grid"], ["f"]),
        make_node("Reshape", ["f", "shape"], ["g"]),
        make_node("Transpose", ["g"], ["h"], perm=[2, 0, 1]),
        make_node("RMSNormalization", ["h", "gamma"], ["i"]),
        make_node("LSTM", ["i", "w", "r"], ["j"], hidden_size=4),
        make_node("CumSum", ["j", "axis"], ["k"]),
        make_node("LayerNormalization", ["k", "gamma", "bias"], ["y"]),
    ]
    return make_model(nodes, [port("image", [1, 3, 8, 8])], [port("y", [5, 1, 1, 4])], weights, opset=23)


@pytest.mark.parametrize(("recipe", "tolerance"), [("fp32", 1e-4), ("fp16", 2e-2), ("int8-max", 0.2)])
def test_a_variant_means_the_same_to_both_engines(edgewise, colours, recipe, tolerance):
    model = mixed_network()
    calibration = ("--calib", colours, "--preprocess", "unit") if recipe == "int8-max" else ()
    edgewise("quantize", edgewise.save(model), "--recipe", recipe, *calibration, "-o", "variant.onnx")
    variant = edgewise.folder / "variant.onnx"
    onnx.checker.check_model(variant, full_check=True)
    inputs = [np.float32(np.random.default_rng(0).uniform(0, 0.6, (1, 3, 8, 8)))]
    (expected,) = reference(model, inputs)
    assert_close(reference(variant, inputs)[0], expected, tolerance)
    assert_close(edgewise.run(variant, inputs)[0], expected, tolerance)
