"""The engine against ONNX Runtime and against itself, on seeded random networks."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import helper
from random_graphs import RandomGraph, quantized_layer


@pytest.fixture(scope="session")
def isas():
    with open("/proc/cpuinfo") as info:
        flags = info.read().split()
    needs = {"avx2": "avx2", "avx-vnni": "avx_vnni", "avx512": "avx512bw", "avx512-vnni": "avx512_vnni"}
    return ["scalar", *(isa for isa, flag in needs.items() if flag in flags)]


def assert_all_close(actual, expected, tolerance=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_close(ours, theirs, tolerance)


@pytest.mark.parametrize("seed", range(120))
def test_rewrites_change_no_result(edgewise, isas, seed):
    model, x = RandomGraph(seed).build(length=14)
    plain = edgewise.run(model, [x], "--no-rewrites", "--isa", "scalar")
    assert_all_close(plain, reference(model, [x]))
    assert_all_close(
        edgewise.run(model, [x], "--isa", isas[seed % len(isas)], "--threads", 1 + seed % 4), plain
    )


@pytest.mark.parametrize("seed", range(200, 230))
@pytest.mark.parametrize(("recipe", "tolerance"), [("fp32", 1e-4), ("fp16", 2e-2)])
def test_float_variants_are_standard_and_mean_the_same(edgewise, seed, recipe, tolerance):
    model, x = RandomGraph(seed).build(length=10)
    edgewise("quantize", edgewise.save(model), "--recipe", recipe, "-o", "variant.onnx")
    variant = edgewise.folder / "variant.onnx"
    onnx.checker.check_model(variant, full_check=True)
    expected = reference(model, [x])
    assert_all_close(reference(variant, [x]), expected, tolerance)
    assert_all_close(edgewise.run(variant, [x]), expected, tolerance)


@pytest.mark.parametrize("seed", range(96))
def test_integer_steps_are_within_one_lsb_and_the_same_everywhere(edgewise, isas, seed):
    model, x, op_type = quantized_layer(seed)
    (expected,) = reference(model, [x])
    results = [edgewise.run(model, [x], "--isa", isa, "--threads", i + 1)[0] for i, isa in enumerate(isas)]
    difference = np.abs(results[0].astype(int) - expected)
    assert difference.max() <= 1 and difference.mean() < 0.05
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])
    if op_type in ("Conv", "MatMul"):
        assert "QuantizedConv" in steps_of(edgewise, model)


def profile_of(edgewise, model, *flags):
    return edgewise.json("bench", edgewise.save(model), "--profile", *flags, "--runs", 1)["profile"]["layers"]


def steps_of(edgewise, model):
    """The operators that run, without the free ones."""
    return [layer["op"] for layer in profile_of(edgewise, model) if layer["op"] != "Reshape"]


def test_a_residual_block_is_one_step_between_two_transposes(edgewise):
    graph = RandomGraph(0)
    shape = (1, 8, 6, 6)
    padded = graph.add("Pad", ["x", graph.integers(0, 0, 1, 1, 0, 0, 1, 1)], shape)
    y = graph.batch_norm(graph.add("Conv", [padded, graph.normal(8, 8, 3, 3)], shape), shape)
    y = graph.add("Relu", [graph.add("Add", [y, "x"], shape)], shape)
    model = make_model(graph.nodes, [port("x", shape)], [port(y, shape)], graph.weights)
    assert steps_of(edgewise, model) == ["Transpose", "Conv", "Transpose"]


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 3, 200, 70), (3, 70, 33)), ((1, 1100), (1100, 5)), ((7,), (2, 7, 9)), ((4, 0), (0, 3))],
)
def test_products_of_computed_matrices(edgewise, isas, left, right):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape).astype(np.float32) for shape in (left, right))
    nodes = [helper.make_node("MatMul", ["a", "b"], ["y"])]
    model = make_model(nodes, [port("a", left), port("b", right)], [port("y", (a @ b).shape)])
    for isa in isas:
        assert_close(edgewise.run(model, [a, b], "--isa", isa, "--threads", 2)[0], a @ b)


def kernels_of(edgewise, model):
    """With AVX2, since faster byte kernels leave Winograd's method less to gain."""
    return " ".join(layer["kernel"] for layer in profile_of(edgewise, model, "--isa", "avx2"))


@pytest.mark.parametrize(
    ("channels", "outputs", "height", "width", "pads"),
    [(32, 32, 30, 29, [1, 1, 1, 1]), (49, 70, 13, 18, [0, 2, 1, 0]), (300, 48, 11, 10, [1, 1, 1, 1])],
)
@pytest.mark.parametrize("extreme", [False, True])
def test_winograd_equals_the_plain_sums(edgewise, isas, channels, outputs, height, width, pads, extreme):
    """With extreme weights and inputs, the integer transforms overflow on the way or must be given up."""
    if len(isas) == 1:
        pytest.skip("only the vector kernels use Winograd's method")
    random = np.random.default_rng(channels)
    x = random.integers(0, 256, (2, channels, height, width)).astype(np.uint8)
    levels = random.integers(-128, 128, (outputs, channels, 3, 3)).astype(np.int8)
    if extreme:
        x[0], x[1], levels[0], levels[1] = 255, 255 * (x[1] > 127), -128, 127
    weights = {"levels": levels, "one": np.float32(1)}
    shape = (2, outputs, height + pads[0] + pads[2] - 2, width + pads[1] + pads[3] - 2)

    def model_with(widen):
        nodes = [
            widen("x", "real"),
            widen("levels", "w"),
            helper.make_node("Conv", ["real", "w"], ["y"], pads=pads),
        ]
        return make_model(nodes, [port("x", x.shape, np.uint8)], [port("y", shape)], weights)

    integer = model_with(lambda a, b: helper.make_node("DequantizeLinear", [a, "one"], [b]))
    real = model_with(lambda a, b: helper.make_node("Cast", [a], [b], to=onnx.TensorProto.FLOAT))
    assert "winograd" in kernels_of(edgewise, integer) and "winograd" in kernels_of(edgewise, real)
    (plain,) = edgewise.run(integer, [x], "--isa", "scalar")
    for threads, isa in enumerate(isas[1:], start=2):
        np.testing.assert_array_equal(
            edgewise.run(integer, [x], "--isa", isa, "--threads", threads)[0], plain
        )
        assert_close(edgewise.run(real, [x], "--isa", isa, "--threads", threads)[0], plain, 2e-5)


@pytest.mark.parametrize(("dilation", "stride", "width"), [(12, 1, 40), (9, 2, 130), (500, 1, 1)])
def test_dilations_taller_than_a_band(edgewise, dilation, stride, width):
    graph = RandomGraph(0)
    shape = (2, 5, 3 * dilation + 1, width)
    window = dict(dilations=[dilation, 1], strides=[stride, 1], pads=[dilation, 1, 3, 1])
    node = helper.make_node("Conv", ["x", graph.normal(20, 5, 3, 3)], ["y"], **window)
    model = make_model([node], [port("x", shape)], [helper.make_empty_tensor_value_info("y")], graph.weights)
    x = graph.random.standard_normal(shape).astype(np.float32)
    assert_close(edgewise.run(model, [x], "--threads", 2)[0], reference(model, [x])[0])


@pytest.mark.parametrize(("groups", "inputs", "outputs"), [(32, 4, 4), (9, 1, 3), (20, 2, 5), (3, 7, 8)])
def test_thin_groups_match_onnx_runtime(edgewise, isas, groups, inputs, outputs):
    random = np.random.default_rng(0)
    x = random.random((2, groups * inputs, 9, 17), np.float32)
    weights = {"w": random.standard_normal((groups * outputs, inputs, 3, 3), np.float32)}
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4, group=groups)
    model = make_model([node], [port("x", x.shape)], [port("y", [2, groups * outputs, 9, 17])], weights)
    for isa in isas:
        assert_close(edgewise.run(model, [x], "--isa", isa)[0], reference(model, [x])[0])
