"""Weights of int4 and uint4, and ONNX Runtime's MatMulNBits."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

RANDOM = np.random.default_rng(0)
TYPES = pytest.mark.parametrize("code", [TensorProto.INT4, TensorProto.UINT4], ids=["int4", "uint4"])


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def scales(*shape):
    return RANDOM.uniform(0.05, 0.2, shape).astype(np.float32)


def four_bits(name, code, *shape):
    values = RANDOM.integers(0, 16, shape) - (8 if code == TensorProto.INT4 else 0)
    return numpy_helper.from_array(np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(code)), name)


def model_of(nodes, x, weights, *tensors):
    outputs = [helper.make_empty_tensor_value_info("y")]
    model = make_model(nodes, [port("x", x.shape, x.dtype)], outputs, weights, opset=21)
    model.graph.initializer.extend(tensors)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    model.ir_version = 10
    return model


def assert_runs_and_is_written(edgewise, model, x):
    (expected,) = reference(model, [x])
    assert_close(edgewise.run(model, [x])[0], expected)
    edgewise("quantize", "model.onnx", "--recipe", "fp32", "-o", "variant.onnx")
    assert_close(reference(edgewise.folder / "variant.onnx", [x])[0], expected)


@TYPES
@pytest.mark.parametrize(
    ("op", "x", "shape", "scale_shape", "attributes"),
    [
        ("Conv", noise(1, 3, 6, 6), (5, 3, 3, 3), (), {}),
        ("Conv", noise(1, 3, 6, 6), (5, 3, 3, 3), (5,), {"axis": 0}),
        ("MatMul", noise(2, 7), (7, 5), (5,), {"axis": 1}),
        ("MatMul", noise(2, 7), (7, 5), (1, 5), {"axis": 0, "block_size": 8}),
    ],
)
def test_they_reach_the_integer_kernels(edgewise, code, op, x, shape, scale_shape, attributes):
    nodes = [
        make_node("QuantizeLinear", ["x", "step", "middle"], ["values"]),
        make_node("DequantizeLinear", ["values", "step", "middle"], ["dequantized"]),
        make_node("DequantizeLinear", ["q", "s", "z"], ["w"], **attributes),
        make_node(op, ["dequantized", "w"], ["y"]),
    ]
    weights = {"step": np.float32(0.03), "middle": np.uint8(120), "s": scales(*scale_shape)}
    model = model_of(nodes, x, weights, four_bits("q", code, *shape), four_bits("z", code, *scale_shape))
    assert_runs_and_is_written(edgewise, model, x)
    bench = edgewise.json("bench", "model.onnx", "--profile", "--runs", "1", "--warmup", "1")
    assert "QuantizedConv" in {layer["op"] for layer in bench["profile"]["layers"]} and bench["notes"] == []


@TYPES
@pytest.mark.parametrize(
    ("axis", "scale_shape", "zero"), [(0, (3, 7), ["z"]), (-1, (11, 2), ["z"]), (0, (3, 7), [])], ids=str
)
def test_blocks(edgewise, code, axis, scale_shape, zero):
    nodes = [
        make_node("DequantizeLinear", ["q", "s", *zero], ["w"], axis=axis, block_size=4),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    x = np.eye(11, dtype=np.float32)
    model = model_of(
        nodes, x, {"s": scales(*scale_shape)}, four_bits("q", code, 11, 7), four_bits("z", code, *scale_shape)
    )
    assert_runs_and_is_written(edgewise, model, x)
    (report,) = edgewise.json("inspect", "model.onnx")["models"]
    (weight,), (real,) = report["weights"], reference(model, [x])
    assert (report["parameters"], report["parameter_bytes"], report["macs"]) == (77, 39, 11 * 77)
    assert [weight["min"], weight["std"]] == pytest.approx([real.min(), real.std()], rel=1e-5)


@TYPES
@pytest.mark.parametrize("storage", ["list", "constant", "external", "transposed"])
def test_however_they_are_stored(edgewise, code, storage):
    x, values = noise(2, 5), four_bits("stored", code, 5, 5)
    if storage == "list":
        values = helper.make_tensor("stored", code, [5, 5], numpy_helper.to_array(values).ravel())
    nodes = [
        make_node("DequantizeLinear", ["moved" if storage == "transposed" else "stored", "s"], ["w"]),
        make_node("MatMul", ["x", "w"], ["y"]),
    ]
    if storage == "transposed":
        nodes.insert(0, make_node("Transpose", ["stored"], ["moved"]))
    if storage == "constant":
        nodes.insert(0, make_node("Constant", [], ["stored"], value=values))
    model = model_of(nodes, x, {"s": scales()}, *([] if storage == "constant" else [values]))
    (expected,) = reference(model, [x])
    path = edgewise.folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=storage == "external", size_threshold=0)
    assert_close(edgewise.run(path, [x])[0], expected)


@TYPES
@pytest.mark.parametrize("zero", [["z"], []], ids=str)
def test_quantizing_saturates_at_four_bits(edgewise, code, zero):
    nodes = [
        make_node("QuantizeLinear", ["x", "s", *zero], ["q"], output_dtype=code),
        make_node("DequantizeLinear", ["q", "s", *zero], ["y"]),
    ]
    x = 3 * noise(4, 25)
    assert_runs_and_is_written(edgewise, model_of(nodes, x, {"s": scales()}, four_bits("z", code)), x)


@pytest.mark.parametrize(
    "nodes",
    [
        [make_node("Transpose", ["q"], ["y"])],
        [make_node("Add", ["q", "q"], ["sum"]), make_node("DequantizeLinear", ["sum", "x"], ["y"])],
        [make_node("CastLike", ["x", "q"], ["like"]), make_node("DequantizeLinear", ["like", "x"], ["y"])],
    ],
    ids=lambda nodes: nodes[0].op_type,
)
def test_they_never_pass_for_eight_bits(edgewise, nodes):
    path = edgewise.save(model_of(nodes, noise(), {}, four_bits("q", TensorProto.INT4, 3, 2)))
    assert "int4" in edgewise.fails("compile", path, "-o", "plan.ewp", status=3)
    assert edgewise.json("inspect", path, "--target", "cpu")["models"][0]["target"]["fits"] == "no"


def test_too_few_bytes_are_refused(edgewise):
    values = four_bits("q", TensorProto.INT4, 3, 3)
    values.raw_data = values.raw_data[:-1]
    model = model_of([make_node("DequantizeLinear", ["q", "x"], ["y"])], noise(), {}, values)
    assert "holds 4 bytes" in edgewise.fails("compile", edgewise.save(model), "-o", "plan.ewp")


def n_bits(x, bits, zero_points, **attributes):
    depth, outputs, block = x.shape[-1], 5, 16
    blocks = -(-depth // block)
    weights = {
        "q": RANDOM.integers(0, 256, (outputs, blocks, block * bits // 8), np.uint8),
        "s": scales(outputs, blocks),
        "b": noise(outputs),
    }
    if zero_points == "packed":
        weights["z"] = RANDOM.integers(0, 256, (outputs, -(-blocks * bits // 8)), np.uint8)
    elif zero_points == "float":
        weights["z"] = 8 + noise(outputs, blocks)
    inputs = ["x", "q", "s", "z", "", "b"] if zero_points else ["x", "q", "s"]
    attributes = {"K": depth, "N": outputs, "bits": bits, "block_size": block} | attributes
    return model_of(
        [make_node("MatMulNBits", inputs, ["y"], domain="com.microsoft", **attributes)], x, weights
    )


@pytest.mark.parametrize(
    ("bits", "depth", "zero_points"),
    [(4, 32, None), (4, 41, "packed"), (4, 48, "float"), (8, 40, "packed"), (8, 16, None), (2, 80, "packed")],
)
def test_matmul_n_bits(edgewise, bits, depth, zero_points):
    x = noise(2, 3, depth)
    assert_runs_and_is_written(edgewise, n_bits(x, bits, zero_points), x)
    (report,) = edgewise.json("inspect", "model.onnx")["models"]
    assert (report["macs"], report["parameters"]) == (6 * 5 * depth, 5 * depth + (5 if zero_points else 0))


@pytest.mark.parametrize("name", ["K", "N", "block_size"])
@pytest.mark.parametrize("size", [0, 100, 2**32, 2**63 - 1])
def test_sizes_that_do_not_fit_are_refused(edgewise, name, size):
    model = n_bits(noise(1, 32), 4, None, **{name: size})
    assert "MatMulNBits" in edgewise.fails("compile", edgewise.save(model), "-o", "plan.ewp")


@TYPES
@pytest.mark.parametrize(("block", "rows", "inputs"), [(32, 1, 300), (16, 300, 257), (512, 7, 300)])
def test_large_blocked_weights_stay_four_bits(edgewise, code, block, rows, inputs):
    outputs, x = 130, noise(rows, inputs)
    scale_shape = (-(-inputs // block), outputs)
    nodes = [
        make_node("DequantizeLinear", ["q", "s", "z"], ["w"], axis=0, block_size=block),
        make_node("MatMul", ["x", "w"], ["product"]),
        make_node("Add", ["product", "bias"], ["shifted"]),
        make_node("Add", ["shifted", "skip"], ["sum"]),
        make_node("Relu", ["sum"], ["y"]),
    ]
    weights = {"s": scales(*scale_shape), "bias": noise(outputs), "skip": noise(rows, outputs)}
    model = model_of(
        nodes, x, weights, four_bits("q", code, inputs, outputs), four_bits("z", code, *scale_shape)
    )
    for flags in (["--threads", 3], ["--isa", "scalar"]):
        assert_close(edgewise.run(model, [x], *flags)[0], reference(model, [x])[0])
    layer = edgewise.json("bench", "model.onnx", "--profile", "--runs", "1")["profile"]["layers"][0]
    assert layer["op"] == "ScaledDense" and "_w4" in layer["kernel"]


@pytest.mark.parametrize("bits", [4, 8])
def test_large_matmul_nbits_weights_stay_small(edgewise, bits):
    inputs, outputs, block, x = 250, 140, 32, noise(3, 250)
    node = make_node(
        "MatMulNBits",
        ["x", "q", "s"],
        ["y"],
        domain="com.microsoft",
        K=inputs,
        N=outputs,
        bits=bits,
        block_size=block,
    )
    values = RANDOM.integers(0, 256, (outputs, 8, block * bits // 8), dtype=np.uint8)
    model = model_of([node], x, {"q": values, "s": scales(outputs, 8)})
    assert_close(edgewise.run(model, [x])[0], reference(model, [x])[0])
    (layer,) = edgewise.json("bench", "model.onnx", "--profile", "--runs", "1")["profile"]["layers"]
    assert f"_w{bits}" in layer["kernel"]
