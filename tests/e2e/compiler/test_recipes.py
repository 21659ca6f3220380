"""Recipes on graphs where the obvious way gives a broken variant."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import TensorProto
from onnx.helper import make_node as node
from PIL import Image

RANDOM = np.random.default_rng(0)
IMAGE = port("x", ["N", 3, 8, 8])
MIX = RANDOM.standard_normal((3, 3, 1, 1)).astype(np.float32)


@pytest.fixture
def x(colours):
    """One of the calibration images."""
    return (np.asarray(Image.open(colours / "000.png"), np.float32) / 255).transpose(2, 0, 1)[None].copy()


def variant_outputs(edgewise, model, recipe, inputs):
    """Ours and ONNX Runtime's, once the file has passed the checker."""
    flags = ["--calib", "colours", "--preprocess", "unit"] if recipe == "int8-max" else []
    edgewise("quantize", edgewise.save(model), "--recipe", recipe, *flags, "-o", "variant.onnx")
    variant = edgewise.folder / "variant.onnx"
    onnx.checker.check_model(variant, full_check=True)
    return edgewise.run(variant, inputs), reference(variant, inputs)


def assert_variant_is_close(edgewise, model, recipe, inputs, tolerance=0.04):
    for outputs in variant_outputs(edgewise, model, recipe, inputs):
        for actual, expected in zip(outputs, reference(model, inputs), strict=True):
            assert_close(actual, expected, tolerance)


@pytest.mark.parametrize("fill", [-np.inf, -3e38, -1e4])
def test_padding_that_a_maximum_discards_sets_no_scale(edgewise, x, fill):
    nodes = [
        node("Conv", ["x", "w"], ["a"]),
        node("Pad", ["a", "pads", "fill"], ["b"]),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2]),
        node("Conv", ["c", "w"], ["y"]),
    ]
    weights = {"w": MIX, "pads": np.array([0, 0, 0, 0, 0, 0, 1, 1]), "fill": np.float32(fill)}
    assert_variant_is_close(
        edgewise, make_model(nodes, [IMAGE], [port("y", ["N", 3, 8, 8])], weights), "int8-max", [x]
    )


def test_channels_that_a_slice_discards_set_no_scale(edgewise, x):
    nodes = [
        node("Conv", ["x", "wide"], ["a"]),
        node("Slice", ["a", "zero", "three", "one"], ["b"]),
        node("Conv", ["b", "w"], ["y"]),
    ]
    weights = {"w": MIX, "wide": np.concatenate([MIX, 500 * MIX]), "zero": [0], "three": [3], "one": [1]}
    assert_variant_is_close(
        edgewise, make_model(nodes, [IMAGE], [port("y", ["N", 3, 8, 8])], weights), "int8-max", [x]
    )


@pytest.mark.parametrize("recipe", ["fp16", "int8-max"])
def test_outputs_that_are_also_read_keep_their_precision(edgewise, x, recipe):
    nodes = [node("Conv", ["x", "w"], ["a"]), node("Conv", ["a", "w"], ["y"])]
    model = make_model(nodes, [IMAGE], [port(name, ["N", 3, 8, 8]) for name in "yax"], {"w": MIX})
    assert_variant_is_close(edgewise, model, recipe, [x])
    graph = onnx.load(edgewise.folder / "variant.onnx").graph
    assert all(n.op_type != "DequantizeLinear" for n in graph.node if "a" in n.output)


@pytest.mark.parametrize("guard", ["Add", "Clip"])
def test_an_epsilon_survives_fp16(edgewise, guard):
    nodes = [node(guard, ["x", "epsilon"], ["safe"]), node("Div", ["x", "safe"], ["y"])]
    model = make_model(nodes, [port("x", [2])], [port("y", [2])], {"epsilon": np.float32(1e-12)})
    assert_variant_is_close(edgewise, model, "fp16", [np.float32([0, 2])], 0)


def test_index_arithmetic_survives_fp16(edgewise):
    nodes = [
        node("Cast", ["x"], ["real"], to=TensorProto.FLOAT),
        node("Div", ["real", "two"], ["half"]),
        node("Cast", ["half"], ["y"], to=TensorProto.INT64),
    ]
    model = make_model(nodes, [port("x", [2], np.int64)], [port("y", [2], np.int64)], {"two": np.float32(2)})
    assert_variant_is_close(edgewise, model, "fp16", [np.array([4099, 70001])], 0)


def test_dead_channels_keep_their_bias(edgewise, x):
    weights = {"w": MIX * np.float32([0, 1e-20, 1])[:, None, None, None], "b": np.float32([3, -2, 1])}
    model = make_model([node("Conv", ["x", "w", "b"], ["y"])], [IMAGE], [port("y", ["N", 3, 8, 8])], weights)
    assert_variant_is_close(edgewise, model, "int8-max", [x], 0.005)


def test_a_batch_that_is_sliced_is_not_left_dynamic(edgewise, x):
    nodes = [node("Slice", ["x", "zero", "two"], ["y"])]
    model = make_model(nodes, [IMAGE], [port("y", ["M", 3, 8, 8])], {"zero": [0], "two": [2]})
    assert_variant_is_close(edgewise, model, "fp32", [x], 0)
    assert (
        onnx.load(edgewise.folder / "variant.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value
        == 1
    )


def test_nan_is_named(edgewise, colours):
    nodes = [
        node("Neg", ["x"], ["a"]),
        node("Sqrt", ["a"], ["b"], name="root"),
        node("Conv", ["b", "w"], ["y"]),
    ]
    model = make_model(nodes, [IMAGE], [port("y", ["N", 3, 1, 1])], {"w": np.ones((3, 3, 8, 8), np.float32)})
    results = edgewise.json(
        "sweep", edgewise.save(model), "--data", colours, "--preprocess", "unit", status=2
    )["results"]
    assert results[0]["warnings"] == ["the model gave NaN scores for 30 of 30 samples"]
    assert "node 'root' is NaN" in results[2]["reason"]


def test_labels_without_their_images_are_refused(edgewise, classifier, colours):
    labels = colours / "labels.txt"
    assert "--calib" in edgewise.fails(
        "quantize", classifier, "--recipe", "fp16", "--labels", labels, "-o", labels
    )


def test_shared_weights_are_stored_once(edgewise, colours):
    random = np.random.default_rng(0)
    weights = {"stem": random.standard_normal((64, 3, 1, 1), np.float32)}
    weights["w"] = random.standard_normal((64, 64, 3, 3), np.float32) / 24
    nodes = [node("Conv", ["image", "stem"], ["t0"])]
    nodes += [node("Conv", [f"t{i}", "w"], [f"t{i + 1}"], pads=[1] * 4) for i in range(3)]
    model = make_model(nodes, [port("image", [1, 3, 8, 8])], [port("t3", [1, 64, 8, 8])], weights)
    flags = ("--recipe", "int8-max", "--calib", colours, "--preprocess", "unit")
    variant = edgewise.json("quantize", edgewise.save(model), *flags, "-o", "int8.onnx")
    plan = edgewise.json("compile", "int8.onnx", "-o", "int8.ewp")
    assert max(variant["size_bytes"], plan["size_bytes"]) < 2 * weights["w"].size
    x = random.random((1, 3, 8, 8), np.float32)
    assert_close(edgewise.run("int8.ewp", [x])[0], reference(edgewise.folder / "int8.onnx", [x])[0], 0.02)
