"""Other tools' quantized models run on integer kernels, each step within 1 LSB of ONNX Runtime."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import helper
from onnxruntime.quantization import QuantType, quantize_dynamic

FILES = {
    "squeezenet1_1_qoperator": ((1, 3, 224, 224), -120, 130),
    "mobilenet_v2_qdq": ((1, 3, 224, 224), -2, 2),
    "resnet8_cifar10_nhwc_qdq": ((1, 32, 32, 3), 0, 255),
    "kws_dscnn_qdq": ((1, 49, 10, 1), -20, 20),
}
RANDOM = np.random.default_rng(0)


def levels(*shape, dtype=np.uint8):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def steps_of(edgewise, model):
    bench = edgewise.json("bench", edgewise.save(model), "--profile", "--runs", "1", "--warmup", "1")
    return {layer["op"] for layer in bench["profile"]["layers"]}, bench["notes"]


def assert_within_a_level(actual, expected, name=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    assert np.abs(actual.astype(int) - expected).max() <= 1, name


def with_outputs(model, names):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    del copy.graph.output[:]
    copy.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return copy


@pytest.mark.parametrize("name", FILES)
def test_every_layer_is_an_integer_step(edgewise, shared_data, name):
    steps, notes = steps_of(edgewise, shared_data / f"models/{name}.onnx")
    assert "QuantizedConv" in steps and not steps & {"Conv", "MatMul"} and notes == []


@pytest.mark.parametrize("name", FILES)
def test_each_step_is_within_one_lsb(edgewise, shared_data, name):
    """Every quantized activation becomes an output, and what read it reads ONNX Runtime's value instead."""
    model = onnx.load(shared_data / f"models/{name}.onnx")
    shape, low, high = FILES[name]
    feeds = {model.graph.input[0].name: RANDOM.uniform(low, high, shape).astype(np.float32)}
    computed = list(feeds)
    for node in model.graph.node:
        if set(node.input) & set(computed):
            computed += node.output
    values = zip(computed[1:], reference(with_outputs(model, computed[1:]), feeds), strict=True)
    expected = {tensor: value for tensor, value in values if value.dtype in (np.int8, np.uint8)}
    assert len(expected) > 10

    cut = with_outputs(model, expected)
    for node in cut.graph.node:
        node.input[:] = [f"{tensor}/fed" if tensor in expected else tensor for tensor in node.input]
    for tensor, value in expected.items():
        cut.graph.input.append(port(f"{tensor}/fed", value.shape, value.dtype))
        feeds[f"{tensor}/fed"] = value
    for actual, (tensor, value) in zip(edgewise.run(cut, feeds), expected.items(), strict=True):
        assert_within_a_level(actual, value, tensor)


def one_node(op, operands, feeds, **attributes):
    """A model of one node. An operand is the name of a feed, "" for an absent one, or a constant."""
    domain, _, op = op.rpartition(".")
    names = [operand if isinstance(operand, str) else f"c{i}" for i, operand in enumerate(operands)]
    weights = {name: value for name, value in zip(names, operands, strict=True) if not isinstance(value, str)}
    node = helper.make_node(op, names, ["y"], domain=domain, **attributes)
    inputs = [port(name, value.shape, value.dtype) for name, value in feeds.items()]
    model = make_model([node], inputs, [helper.make_empty_tensor_value_info("y")], weights)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def grid(scale, zero_point):
    return [np.float32(scale), np.uint8(zero_point)]


def channel_weights(*shape, channels):
    scales = RANDOM.uniform(0.002, 0.01, channels).astype(np.float32)
    return [levels(*shape, dtype=np.int8) // 2, scales, np.zeros(channels, np.int8)]  # 7 bits never saturate


X, Z, Y, UNIT = ["x", *grid(0.03, 120)], ["z", *grid(0.02, 100)], grid(0.04, 110), grid(1 / 256, 0)
BIAS = np.arange(-3, 3, dtype=np.int32) * 900
IMAGE, MATRIX = (2, 4, 7, 6), (5, 8)
POOL = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
MS = "com.microsoft."
OPERATORS = [
    ("QLinearConv", IMAGE, [*X, *channel_weights(6, 2, 3, 3, channels=6), *Y, BIAS], {"group": 2}),
    ("QLinearConv", (2, 4, 9), [*X, *channel_weights(6, 4, 3, channels=6), *Y], {"pads": [1, 2]}),
    ("QLinearMatMul", (2, 5, 8), [*X, *channel_weights(8, 6, channels=6), *Y], {}),
    (MS + "QGemm", MATRIX, [*X, *channel_weights(6, 8, channels=6), BIAS, *Y], {"transB": 1}),
    (MS + "QGemm", MATRIX, [*X, *channel_weights(8, 6, channels=6), BIAS, *Y], {"alpha": 0.5}),
    (MS + "QLinearAdd", IMAGE, [*X, *Z, *Y], {}),
    (MS + "QLinearMul", IMAGE, [*X, *Z, *Y], {}),
    (MS + "QLinearConcat", IMAGE, [*Y, *X, *Z], {"axis": -2}),
    (MS + "QLinearAveragePool", IMAGE, [*X, *Y], POOL),
    (MS + "QLinearAveragePool", IMAGE, [*X, *Y], {**POOL, "channels_last": 1, "count_include_pad": 1}),
    (MS + "QLinearGlobalAveragePool", IMAGE, [*X, *Y], {"channels_last": 0}),
    (MS + "QLinearGlobalAveragePool", IMAGE, [*X, *Y], {"channels_last": 1}),
    (MS + "QLinearSigmoid", IMAGE, [*X, *UNIT], {}),
    (MS + "QLinearLeakyRelu", IMAGE, [*X, *Y], {"alpha": 0.2}),
    (MS + "QLinearSoftmax", IMAGE, [*X, *UNIT], {"axis": 1, "opset": 13}),
    (MS + "QLinearSoftmax", IMAGE, [*X, *UNIT], {"axis": 2, "opset": 11}),
]


@pytest.mark.parametrize(("op", "shape", "operands", "attributes"), OPERATORS, ids=[o[0] for o in OPERATORS])
def test_a_quantized_operator(edgewise, op, shape, operands, attributes):
    feeds = {name: levels(*shape) for name in operands if isinstance(name, str)}
    model = one_node(op, operands, feeds, **attributes)
    assert_within_a_level(edgewise.run(model, feeds)[0], reference(model, feeds)[0])
    assert not steps_of(edgewise, model)[0] & {"Conv", "MatMul", "Pool"}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_matmul_integer_is_exact(edgewise, dtype):
    feeds = {"x": levels(2, 3, 2000, dtype=dtype), "zero": levels(dtype=dtype)}
    weights, zeros = levels(2000, 5), levels(5)
    model = one_node("MatMulInteger", ["x", weights, "zero", zeros], feeds)
    expected = (feeds["x"].astype(np.int32) - feeds["zero"]) @ (weights.astype(np.int32) - zeros)
    assert_close(edgewise.run(model, feeds)[0], expected, tolerance=0)
    assert "QuantizedConv" in steps_of(edgewise, model)[0]


@pytest.mark.parametrize(("groups", "shape"), [(1, (6, 4, 3, 3)), (4, (4, 1, 3, 3))])
def test_conv_integer_is_exact(edgewise, groups, shape):
    feeds = {"x": levels(*IMAGE), "zero": np.array(77, np.uint8)}
    operands = ["x", levels(*shape), "zero", np.uint8(9)]
    model = one_node("ConvInteger", operands, feeds, group=groups, pads=[1, 2, 0, 1], strides=[2, 1])
    assert_close(edgewise.run(model, feeds)[0], reference(model, feeds)[0], tolerance=0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("scale_shape", [(), (24,)], ids=["per-tensor", "per-channel"])
@pytest.mark.parametrize("stored", [(24, 40), (24, 40, 1, 1)], ids=str)
def test_weights_that_are_moved_after_dequantization_run_in_integers(edgewise, stored, scale_shape):
    """Quantization-aware training exports a linear layer as Q, DQ, Transpose and MatMul."""
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "x_scale", "x_zero"], ["xq"]),
        helper.make_node("DequantizeLinear", ["xq", "x_scale", "x_zero"], ["xd"]),
        helper.make_node("QuantizeLinear", ["w", "w_scale", "w_zero"], ["wq"], axis=0),
        helper.make_node("DequantizeLinear", ["wq", "w_scale", "w_zero"], ["wd"], axis=0),
        helper.make_node("Reshape", ["wd", "matrix"], ["wm"]),
        helper.make_node("Transpose", ["wm"], ["wt"]),
        helper.make_node("MatMul", ["xd", "wt"], ["y"]),
    ]
    weights = {
        "x_scale": np.float32(0.03),
        "x_zero": np.uint8(120),
        "w": floats(*stored),
        "w_scale": np.float32(RANDOM.uniform(0.02, 0.04, scale_shape)),
        "w_zero": np.zeros(scale_shape, np.int8),
        "matrix": np.int64([24, 40]),
    }
    model = make_model(nodes, [port("x", [2, 5, 40])], [port("y", [2, 5, 24])], weights)
    feeds = {"x": floats(2, 5, 40)}
    assert_close(edgewise.run(model, feeds)[0], reference(model, feeds)[0], tolerance=1e-5)
    steps, notes = steps_of(edgewise, model)
    assert "QuantizedConv" in steps and not steps & {"Conv", "MatMul"} and notes == []


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize(
    ("op", "attributes", "shape", "weights", "bias"),
    [
        ("MatMul", {}, (2, 7, 48), (48, 20), (20,)),
        ("MatMul", {}, (1, 48), (48, 20), (20,)),
        ("Conv", {"pads": [1, 0, 1, 2]}, (2, 8, 12, 12), (12, 8, 3, 3), (12, 1, 1)),
        ("Conv", {"strides": [2]}, (1, 8, 30), (12, 8, 5), (12, 1)),
    ],
    ids=["dense", "one row", "2-D", "1-D"],
)
def test_a_dynamically_quantized_layer_is_exact(
    edgewise, op, attributes, shape, weights, bias, weight_type, per_channel
):
    """A last bit that differed would change the next layer's quantized values, and grow from there."""
    nodes = [
        helper.make_node(op, ["x", "w"], ["product"], name="layer", **attributes),
        helper.make_node("Add", ["b", "product"], ["y"]),
    ]
    model = make_model(
        nodes, [port("x", shape)], [port("y", None)], {"w": floats(*weights), "b": floats(*bias)}
    )
    path = edgewise.folder / "dynamic.onnx"
    # 7-bit weights keep the reference from saturating on x86 without VNNI.
    quantize_dynamic(
        edgewise.save(model), path, weight_type=weight_type, per_channel=per_channel, reduce_range=True
    )
    model, feeds = onnx.load(path), {"x": floats(*shape) + 1}
    assert_close(edgewise.run(model, feeds)[0], reference(model, feeds)[0], tolerance=0)
    bench = edgewise.json("bench", path, "--profile", "--runs", "1", "--warmup", "1")
    steps = [step["op"] for step in bench["profile"]["layers"]]
    assert "Cast" not in steps[steps.index("QuantizedConv") :]


def test_accumulators_that_wrap_around_before_the_zero_point_is_subtracted(edgewise):
    depth = 70_000
    nodes = [
        helper.make_node("MatMulInteger", ["x", "w", "zero"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    feeds = {"x": np.full((2, depth), 255, np.uint8), "zero": np.array(200, np.uint8)}
    inputs = [port(name, value.shape, value.dtype) for name, value in feeds.items()]
    model = make_model(nodes, inputs, [port("y", [2, 3])], {"w": np.full((depth, 3), 127, np.int8)})
    assert_close(edgewise.run(model, feeds)[0], np.full((2, 3), 55 * 127 * depth, np.float32), tolerance=0)
