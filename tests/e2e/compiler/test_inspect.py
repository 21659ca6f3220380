import csv
import json
import subprocess

import numpy as np
import onnx
import openpyxl
import pytest
from harness import REPOSITORY, colour_classifier, make_model, port, reference, snapshot
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

TARGETS = ["cpu", "kl520", "kl720", "kl630", "kl730", "nvdla", "tensorrt", "qnn"]


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def chain(nodes, shape, weights=None, dtype=np.float32):
    """A model from `x` to `y`."""
    return make_model(nodes, [port("x", shape, dtype)], [port("y", None)], weights)


def single(op, shape, *operands, **attributes):
    weights = {f"w{index}": operand for index, operand in enumerate(operands)}
    return chain([make_node(op, ["x", *weights], ["y"], **attributes)], shape, weights)


def inspect(edgewise, model, *flags):
    (report,) = edgewise.json("inspect", edgewise.save(model), *flags)["models"]
    return report


def test_overview_and_layers(edgewise):
    model = colour_classifier()
    model.producer_name, model.producer_version = "maker", "1.2"
    model.opset_import.insert(0, helper.make_opsetid("com.example", 3))
    model.graph.input.append(port("weights", [3, 3, 1, 1]))  # as old files list them
    report = inspect(edgewise, model, "--shape", "image=2x3x8x8")
    assert (report["opset"], report["other_opsets"], report["producer"]) == (
        17,
        {"com.example": 3},
        "maker 1.2",
    )
    assert [(i["name"], i["shape"], i["declared"]) for i in report["inputs"]] == [
        ("image", [2, 3, 8, 8], ["N", "3", "8", "8"])
    ]
    assert report["outputs"][0]["shape"] == [2, 3]
    assert (report["macs"], report["parameters"], report["partial"]) == (2 * 64 * 9, 9, [])
    assert report["ops"] == {"Conv": 1, "GlobalAveragePool": 1, "Flatten": 1}
    layer = report["layers"][0]
    assert [tensor["name"] for tensor in layer["inputs"] + layer["outputs"]] == ["image", "weights", "mixed"]
    assert (layer["name"], layer["output_bytes"], layer["bytes"]) == ("mix", 1536, 2 * 1536 + 36)


@pytest.mark.parametrize(
    ("weights", "attributes", "expected"),
    [
        ((8, 4, 1, 1), {}, "1x1"),
        ((8, 4, 1, 1), {"dilations": [2, 2]}, "1x1"),
        ((8, 4, 3, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}, "3x3"),
        ((8, 4, 1, 3), {}, "other"),
        ((8, 4, 3), {}, "other"),
        ((1, 1, 3, 3), {}, "3x3"),
        ((4, 1, 3, 3), {"group": 4}, "depthwise"),
        ((8, 1, 5, 5), {"group": 4}, "depthwise"),
        ((8, 2, 3, 3), {"group": 2}, "grouped"),
        ((8, 4, 3, 3), {"dilations": [2, 2]}, "dilated"),
    ],
)
def test_convolution_classes_and_true_macs(edgewise, weights, attributes, expected):
    channels = weights[1] * attributes.get("group", 1)
    model = single("Conv", [1, channels] + [9] * (len(weights) - 2), noise(*weights), **attributes)
    inferred = onnx.shape_inference.infer_shapes(model).graph.output[0].type.tensor_type.shape
    outputs = np.prod([dim.dim_value for dim in inferred.dim])
    report = inspect(edgewise, model)
    assert report["classes"] == {f"Conv {expected}": 1}
    assert report["macs"] == outputs * np.prod(weights[1:])
    assert report["layers"][0]["accumulator_figure"] == outputs * channels


@pytest.mark.parametrize("storage", ["raw", "list", "constant", "float16", "dequantized"])
def test_weight_statistics_however_they_are_stored(edgewise, storage):
    real = noise(5, 3, 3, 3) + 1000
    nodes, weights = [], {}
    if storage == "constant":
        nodes = [make_node("Constant", [], ["w"], name="other", value=numpy_helper.from_array(real))]
    elif storage == "float16":
        nodes, weights = (
            [make_node("Cast", ["h"], ["w"], to=TensorProto.FLOAT)],
            {"h": real.astype(np.float16)},
        )
        real = weights["h"]
    elif storage == "dequantized":
        nodes = [make_node("DequantizeLinear", ["q", "s", "z"], ["w"], axis=0)]
        weights = {"q": (noise(5, 3, 3, 3) * 20).astype(np.int8), "s": noise(5) ** 2, "z": np.int8(range(5))}
        real = ((weights["q"].T - weights["z"].astype(float)) * weights["s"]).T
    elif storage == "raw":
        weights = {"w": real}
    nodes.append(make_node("Conv", ["x", "w", "b"], ["y"]))
    model = chain(nodes, [1, 3, 4, 4], weights | {"b": noise(5)})
    if storage == "list":
        model.graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT, real.shape, real.ravel()))
    report = inspect(edgewise, model)
    assert (report["parameters"], report["macs"]) == (140, 20 * 27)
    assert [weight["role"] for weight in report["weights"]] == ["weight", "bias"]
    for weight, values in zip(report["weights"], [real.astype(float), noise(5).astype(float)], strict=True):
        expected = [values.min(), values.max(), values.mean(), values.std()]
        assert [weight[key] for key in ("min", "max", "mean", "std")] == pytest.approx(expected, rel=1e-6)


def test_a_shared_weight_counts_once_and_settings_never(edgewise):
    nodes = [
        make_node("Transpose", ["w"], ["t"]),
        make_node("MatMul", ["x", "w"], ["a"], name="same"),
        make_node("MatMul", ["a", "t"], ["b"], name="same"),
        make_node("Mul", ["b", "half"], ["c"]),
        make_node("Reshape", ["c", "shape"], ["y"]),
        make_node("Add", ["x", "unused"], ["dead"]),
    ]
    weights = {"w": noise(4, 6), "half": np.float32(0.5), "shape": np.int64([2, 2]), "unused": noise(4)}
    report = inspect(edgewise, chain(nodes, [1, 4], weights))
    assert (report["parameters"], report["parameter_bytes"], report["macs"]) == (24, 96, 48)
    assert [layer["parameters"] for layer in report["layers"]] == [0, 24, 0, 0, 0]
    assert "no output" in report["notes"][0]


def test_peak_memory_keeps_a_skip_connection_alive(edgewise):
    nodes = [
        make_node("MatMul", ["x", "up"], ["a"]),
        make_node("Relu", ["a"], ["b"]),
        make_node("MatMul", ["b", "down"], ["c"]),
        make_node("Add", ["x", "c"], ["y"]),
    ]
    model = chain(nodes, [1, 10], {"up": noise(10, 100), "down": noise(100, 10)})
    assert inspect(edgewise, model)["peak_activation_bytes"] == 4 * (10 + 100 + 100)


def test_functions_and_taken_branches_are_counted(edgewise):
    body = [make_node("MatMul", ["p", "q"], ["r"], name="product")]
    function = helper.make_function("local", "Dense", ["p", "q"], ["r"], body, [helper.make_opsetid("", 17)])
    branches = {
        name: helper.make_graph([make_node("MatMul", ["b", weight], [name])], name, [], [port(name, None)])
        for name, weight in [("then_branch", "w"), ("else_branch", "v")]
    }
    nodes = [
        make_node("Dense", ["x", "w"], ["a"], name="one", domain="local"),
        make_node("Dense", ["a", "w"], ["b"], name="two", domain="local"),
        make_node("If", ["flag"], ["y"], name="if", **branches),
    ]
    inputs = [port("x", [1, 4]), port("flag", [], bool)]
    model = make_model(nodes, inputs, [port("y", None)], {"w": noise(4, 4), "v": noise(4, 5)})
    model.functions.append(function)
    pinned = inspect(edgewise, model, "--const", "flag=1")
    assert [layer["name"] for layer in pinned["layers"]] == [
        "one/product",
        "two/product",
        "if/then_branch",
        "if",
    ]
    assert (pinned["macs"], pinned["parameters"], pinned["partial"]) == (48, 16, [])
    either = inspect(edgewise, model)
    assert (either["ops"], either["macs"], either["parameters"]) == ({"MatMul": 4, "If": 1}, 32, 36)
    assert "macs" in either["partial"] and "--const flag=" in either["layers"][-1]["engine"]["reason"]


@pytest.mark.parametrize("is_declared", [True, False])
def test_it_goes_on_past_an_unknown_operator(edgewise, is_declared):
    nodes = [
        make_node("MatMul", ["x", "w"], ["a"]),
        make_node("Twiddle", ["a"], ["b"], domain="com.example"),
        make_node("MatMul", ["b", "v"], ["y"]),
    ]
    model = chain(nodes, ["N", 4], {"w": noise(4, 6), "v": noise(3, 2)})
    if is_declared:
        model.graph.value_info.append(port("b", ["N", 3]))
    report = inspect(edgewise, model, "--target", "cpu")
    assert [layer["macs"] for layer in report["layers"]] == [24, None, 6 if is_declared else None]
    assert [layer["target"]["supported"] for layer in report["layers"]] == [
        "yes",
        "no",
        "yes" if is_declared else "unknown",
    ]
    assert report["outputs"][0]["shape"] == ([1, 2] if is_declared else None)
    assert report["partial"] == (["macs"] if is_declared else ["macs", "peak_activation_bytes"])
    assert report["parameters"] == 30
    text = edgewise("inspect", "model.onnx").stdout
    assert "MACs         at least" in text and "com.example.Twiddle" in text


def test_dynamic_sizes_are_unknown_and_not_zero(edgewise):
    model = single("Conv", ["N", 3, "H", "W"], noise(4, 3, 3, 3))
    report = inspect(edgewise, model, "--target", "kl520")
    assert (report["layers"][0]["macs"], report["parameters"], report["classes"]) == (
        None,
        108,
        {"Conv 3x3": 1},
    )
    assert "--shape x=1x3xNxN" in report["notes"][0] and report["target"]["fits"] == "unknown"
    assert "MACs         unknown" in edgewise("inspect", "model.onnx").stdout
    assert inspect(edgewise, model, "--shape", "1x3x5x5")["macs"] == 9 * 108


def test_weights_of_a_type_that_we_lack_are_counted(edgewise):
    nodes = [make_node("DequantizeLinear", ["q", "s"], ["w"]), make_node("MatMul", ["x", "w"], ["y"])]
    model = chain(nodes, [1, 4], {"s": np.float32(0.5)})
    model.graph.initializer.append(helper.make_tensor("q", TensorProto.FLOAT4E2M1, [4, 6], [1] * 24))
    report = inspect(edgewise, model)
    assert (report["parameters"], report["parameter_bytes"]) == (24, 12)
    assert report["weights"][0]["dtype"] == "float4e2m1"


@pytest.mark.parametrize("is_declared", [True, False])
def test_macs_of_convolutions_that_we_cannot_run(edgewise, is_declared):
    nodes = [
        make_node("Conv", ["x", "w"], ["a"], strides=[1, 2, 2], pads=[1, 0, 1, 0, 0, 1], group=2),
        make_node("Relu", ["a"], ["b"]),
        make_node("ConvTranspose", ["b", "v"], ["y"]),
    ]
    model = chain(nodes, [1, 4, 5, 8, 8], {"w": noise(6, 2, 3, 3, 3), "v": noise(6, 5, 2, 2, 2)})
    x = noise(1, 4, 5, 8, 8)
    between = reference(
        make_model(nodes[:1], model.graph.input, [port("a", None)], {"w": noise(6, 2, 3, 3, 3)}), [x]
    )[0]
    report = inspect(edgewise, onnx.shape_inference.infer_shapes(model) if is_declared else model)
    assert [layer["engine"]["supported"] for layer in report["layers"]] == ["no", "yes", "no"]
    assert [layer["macs"] for layer in report["layers"]] == [between.size * 54, 0, between.size * 40]
    assert "macs" not in report["partial"]


HALF = np.float16
ENGINE_CASES = {
    "plain": ("Conv", [port("x", [1, 2, 4, 4])], {"w": noise(3, 2, 1, 1)}),
    "fed bias": (
        "Conv",
        [port("x", [1, 2, 4, 4], HALF), port("b", [3], HALF)],
        {"w": HALF(noise(3, 2, 1, 1))},
    ),
    "8 TiB": ("Sum", [port(f"x{i}", [2**32], np.float64) for i in range(256)], {}),
}


@pytest.mark.parametrize("case", ENGINE_CASES)
def test_the_cpu_target_agrees_with_loading(edgewise, case):
    op, inputs, weights = ENGINE_CASES[case]
    operands = [inputs[0].name, *weights, *(fed.name for fed in inputs[1:])]
    model = make_model(
        [make_node(op, operands, ["y"])], inputs, [helper.make_empty_tensor_value_info("y")], weights
    )
    verdict = inspect(edgewise, model, "--target", "cpu")["layers"][0]["target"]
    command = edgewise.command("bench", edgewise.folder / "model.onnx", "--runs", "1", "--warmup", "1")
    done = subprocess.run(command, capture_output=True, text=True)
    assert verdict["supported"] == ("no" if done.returncode else "yes")
    if done.returncode:
        assert verdict["reason"] and verdict["reason"][:12] in done.stderr
    else:
        assert verdict["reason"] is None


def test_statistics_of_float64_beyond_float32(edgewise):
    values = np.float64([1e300, -3e300, 2e300, 1])
    model = chain([make_node("Add", ["x", "w"], ["y"])], [4], {"w": values}, np.float64)
    report = inspect(edgewise, model)
    assert [finding["kind"] for finding in report["findings"]] == ["beyond_fp16"]
    (weight,) = report["weights"]
    assert (weight["min"], weight["max"]) == (-3e300, 2e300)
    assert weight["std"] == pytest.approx((values / 1e300).std() * 1e300)


def behind(movers, op, shape, stored, **attributes):
    """`op`, with weights that come from `w0` through nodes of (operator, other inputs, attributes)."""
    nodes, weights = [], {"w0": stored}
    for i, (mover, operands, settings) in enumerate(movers):
        given = {f"c{i}{j}": operand for j, operand in enumerate(operands)}
        nodes.append(make_node(mover, [f"w{i}", *given], [f"w{i + 1}"], **settings))
        weights |= given
    return chain([*nodes, make_node(op, ["x", f"w{len(movers)}"], ["y"], **attributes)], shape, weights)


TRANSPOSE, DEQUANTIZE = ("Transpose", [], {}), ("DequantizeLinear", [np.float32(0.1)], {})


@pytest.mark.parametrize(
    ("movers", "op", "shape", "stored", "attributes"),
    [
        ([TRANSPOSE], "MatMul", [3, 4], (4, 4), {}),
        ([DEQUANTIZE, TRANSPOSE], "MatMul", [3, 4], (4, 4), {}),
        ([("Transpose", [], {"perm": [3, 2, 0, 1]})], "Conv", [1, 2, 4, 4], (2, 2, 2, 4), {}),
        ([("Reshape", [np.int64([4, 2, 2, 1])], {})], "Conv", [1, 2, 4, 4], (4, 4), {}),
        ([], "ConvTranspose", [1, 4, 3, 3], (4, 3, 2, 2), {"group": 2}),
        ([], "ConvTranspose", [1, 4, 3, 3], (4, 3, 1, 1), {"group": 2}),
        ([], "ConvTranspose", [1, 4, 3, 3], (4, 2, 2, 2), {"group": 4}),
        ([TRANSPOSE], "ConvTranspose", [1, 4, 3, 3], (1, 2, 2, 4), {"group": 2}),
    ],
)
def test_dead_channels_are_those_that_a_run_leaves_at_zero(edgewise, movers, op, shape, stored, attributes):
    dtype = np.int8 if DEQUANTIZE in movers else np.float32
    counts = set()
    for axis, size in enumerate(stored):
        weights = np.ones(stored, dtype)
        np.moveaxis(weights, axis, 0)[: (size + 1) // 2] = 0
        model = behind(movers, op, shape, weights, **attributes)
        peaks = [
            channel.max() for channel in reference(model, [np.ones(shape, np.float32)])[0].swapaxes(0, 1)
        ]
        expected = [f"{peaks.count(0)} of {len(peaks)} channels"] if 0 in peaks else []
        findings = inspect(edgewise, model)["findings"]
        assert [finding["message"].split(" of '")[0] for finding in findings] == expected
        counts.add(peaks.count(0))
    assert max(counts) > 0


def altered(array, index, value):
    array[index] = value
    return array


def normalised(scale, variance):
    nodes = [make_node("Conv", ["x", "w"], ["a"]), make_node("BatchNormalization", list("asbbv"), ["y"])]
    weights = {"w": noise(2, 2, 3, 3), "s": np.float32(scale), "b": noise(2), "v": np.float32(variance)}
    return chain(nodes, [1, 2, 4, 4], weights)


IMAGE = [1, 4, 8, 8]
TROUBLE = [
    (None, single("Conv", IMAGE, noise(4, 4, 3, 3), noise(4))),
    (None, single("Add", IMAGE, np.float32(-np.inf))),
    (None, normalised([1, 2], [0, 1e-3])),
    (None, single("Conv", [1, 128, 512, 255], noise(128, 128, 1, 1))),
    ("large_accumulator", single("Conv", [1, 128, 512, 256], noise(128, 128, 1, 1))),
    ("int32_overflow", single("MatMul", [1, 2**17], noise(2**17, 1))),
    ("non_finite", single("Conv", IMAGE, altered(noise(4, 4, 3, 3), (1, 2, 0, 0), np.nan))),
    ("non_finite", single("Conv", IMAGE, noise(5, 4, 3, 3), altered(noise(5), 4, -np.inf))),
    ("beyond_fp16", single("Conv", IMAGE, noise(4, 4, 3, 3), altered(noise(4), 0, -70000))),
    ("beyond_fp16", single("Add", IMAGE, np.float32(-1e9))),
    ("dead_channels", single("Conv", IMAGE, altered(noise(4, 4, 3, 3), 2, 0))),
    ("dead_channels", single("MatMul", [1, 9], altered(noise(9, 5), (..., 3), 0))),
    (None, single("MatMul", [1, 9], altered(noise(9, 5), 3, 0))),
    ("dead_channels", single("Gemm", [1, 5], altered(noise(9, 5), 3, 0), transB=1)),
    ("dead_channels", normalised([1, 0], [1, 1])),
    ("uneven_channels", single("Conv", IMAGE, altered(noise(4, 4, 3, 3), 2, 1e-3))),
    ("uneven_channels", normalised([1, 1e-3], [1, 1])),
    ("invalid_batch_norm", normalised([1, 1], [1, -0.5])),
    ("invalid_batch_norm", normalised([1, 1, 1], [1, 1])),
    ("invalid_batch_norm", single("BatchNormalization", IMAGE, noise(4), noise(4))),
]


@pytest.mark.parametrize(("kind", "model"), TROUBLE)
def test_findings(edgewise, kind, model):
    document = edgewise.json("inspect", edgewise.save(model), "--strict", status=1 if kind else 0)
    assert [finding["kind"] for finding in document["models"][0]["findings"]] == ([kind] if kind else [])


def pool(op, kernel, stride, **attributes):
    return single(op, [1, 4, 32, 32], kernel_shape=[kernel] * 2, strides=[stride] * 2, **attributes)


def dequantize(dtype, zero):
    nodes = [make_node("DequantizeLinear", ["x", "s", "z"], ["y"])]
    return chain(nodes, IMAGE, {"s": np.float32(0.1), "z": dtype(zero)}, dtype)


@pytest.mark.parametrize(
    ("target", "model", "answer", "reason"),
    [
        ("kl520", single("Sigmoid", IMAGE), "no", "not on the target's list"),
        ("kl720", single("Sigmoid", IMAGE), "yes", None),
        (
            "kl520",
            single("Conv", [1, 1, 16, 16], noise(1, 1, 13, 13)),
            "no",
            "kernel is 13, and must be at most 12",
        ),
        ("kl720", single("Conv", IMAGE, noise(1, 4, 1, 1), strides=[4, 5]), "yes", None),
        ("kl720", single("Conv", IMAGE, noise(1, 4, 1, 1), strides=[5, 4]), "no", "stride_height is 5"),
        ("kl630", single("Clip", IMAGE, np.float32(0), np.float32(6)), "yes", None),
        ("kl630", single("Clip", IMAGE, np.float32(-1), np.float32(1)), "no", "clip_min is -1"),
        ("kl520", single("GlobalAveragePool", [1, 4, 16, 16]), "yes", None),
        ("kl520", single("GlobalAveragePool", [1, 4, 16, 17]), "no", "area is 272"),
        ("kl520", pool("MaxPool", 3, 2), "yes", None),
        ("kl520", pool("MaxPool", 2, 3), "no", "stride_within_kernel"),
        ("kl630", pool("MaxPool", 2, 3), "yes", None),
        ("kl730", pool("MaxPool", 5, 1, ceil_mode=1), "no", "nearest listed form"),
        ("kl720", pool("AveragePool", 8, 8), "yes", None),
        ("kl720", pool("AveragePool", 8, 8, count_include_pad=1), "no", "count_include_pad is 1"),
        ("kl720", single("Transpose", IMAGE, perm=[0, 1, 3, 2]), "yes", None),
        ("kl720", single("Transpose", IMAGE, perm=[0, 2, 3, 1]), "no", "moved_axes"),
        ("kl720", single("ReduceMean", IMAGE, axes=[-4]), "no", "reduced_axes is 0"),
        ("kl730", single("Softmax", IMAGE), "yes", "splits it"),
        ("kl730", dequantize(np.int8, 0), "no", "float models only"),
        ("nvdla", pool("MaxPool", 9, 1), "no", "kernel is 9"),
        ("nvdla", single("Conv", IMAGE, noise(1, 4, 3, 3), auto_pad="SAME_UPPER"), "yes", None),
        ("nvdla", single("Conv", IMAGE, noise(1, 4, 2, 2), auto_pad="SAME_UPPER"), "no", "symmetric_pad"),
        ("nvdla", single("LeakyRelu", IMAGE), "no", "slope"),
        ("nvdla", single("MatMul", [1, 5000], noise(5000, 2)), "unknown", "unverified"),
        ("tensorrt", dequantize(np.int8, 0), "yes", None),
        ("tensorrt", dequantize(np.int8, 3), "no", "zero_point is 3"),
        ("tensorrt", dequantize(np.uint8, 0), "no", "level_type is uint8"),
        ("tensorrt", single("Twiddle", IMAGE), "unknown", "does not cover"),
        ("qnn", dequantize(np.uint8, 3), "yes", None),
        ("qnn", single("Gather", IMAGE, np.int64([0, -1])), "no", "operand is -1"),
    ],
)
def test_target_verdicts(edgewise, target, model, answer, reason):
    report = inspect(edgewise, model, "--target", target)
    verdict = report["layers"][0]["target"]
    assert verdict["supported"] == report["target"]["fits"] == answer
    assert reason in verdict["reason"] if reason else verdict["reason"] is None


def test_target_memory(edgewise):
    model = single("Relu", [1, 20, 1000, 1000])
    small, large = (inspect(edgewise, model, "--target", name)["target"] for name in ("kl520", "kl720"))
    assert [(row["estimated_bytes"], row["fits"]) for row in small["memory"]] == [(40e6, "no"), (0, "yes")]
    assert (small["fits"], large["fits"]) == ("no", "yes")
    edgewise("inspect", "model.onnx", "--target", "kl520", "--strict", status=1)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8-sig")])
def test_a_printed_profile_works_as_a_file(edgewise, classifier, target, newline, encoding):
    text = edgewise("inspect", "--print-target", target).stdout
    assert text == (REPOSITORY / f"src/compiler/analysis/targets/{target}.yaml").read_text()
    (edgewise.folder / "mine.yaml").write_text(text, encoding=encoding, newline=newline)
    assert inspect(edgewise, classifier, "--target", "mine.yaml") == inspect(
        edgewise, classifier, "--target", target
    )


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("operator: {}", "line 4: unknown key 'operator'"),
        ("name: again", "line 4: 'name' is given twice"),
        ("operators:\n  Conv: {kernal: 3}", "line 5: unknown key 'kernal'"),
        ("operators:\n  Conv: {kernel: 3x3}", "line 5: kernel must be a number, not '3x3'"),
        ("operators:\n  Conv: {kernel: {min: 5, max: 3}}", "line 5: kernel must be"),
        ("operators:\n  Conv:\n  Relu: yes", "line 5: Conv must be yes, no"),
        ("operators:\n  ReLU: yes", "line 5: ONNX spells 'ReLU' as 'Relu'"),
        ("operators:\n  Relu, Add: yes\n  Add: no", "line 6: 'Add' is given twice"),
        ("operators:\n  Relu: yes\n    Add: no", "line 6: "),
        ("memory:\n  - name: RAM\n    megabytes: 1,5", "line 6: megabytes must be a number"),
        ("---\noperators: {Relu: yes}", "line 4: a second document"),
    ],
)
def test_mistakes_in_a_profile_are_reported_by_line(edgewise, classifier, lines, words):
    (edgewise.folder / "mine.yaml").write_text(f"format: 1\nname: mine\nothers: no\n{lines}\n")
    assert f"mine.yaml: {words}" in edgewise.fails("inspect", classifier, "--target", "mine.yaml")


def test_the_manuals_profile_loads_but_not_with_its_code_fence(edgewise, classifier):
    profile = (REPOSITORY / "docs/inspect.md").read_text().split("```yaml")[1].split("```")[0]
    (edgewise.folder / "chip.yaml").write_text(profile)
    assert inspect(edgewise, classifier, "--target", "chip.yaml")["target"]["name"] == "chip"
    (edgewise.folder / "chip.yaml").write_text(f"```yaml{profile}```\n")
    assert "code fence" in edgewise.fails("inspect", classifier, "--target", "chip.yaml")


def test_the_manual_names_every_condition(edgewise, classifier):
    (edgewise.folder / "mine.yaml").write_text("format: 1\noperators: {Conv: {wrong: 1}}")
    names = (
        edgewise.fails("inspect", classifier, "--target", "mine.yaml").split("from: ")[1].strip().split(", ")
    )
    manual = (REPOSITORY / "docs/inspect.md").read_text()
    assert "kernel" in names and [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "MODEL"),
        ("model.onnx --target kl9", "choose from: cpu, kl520"),
        ("model.onnx --target model.onnx", "--target: model.onnx"),
        ("model.onnx --target later.json", "a later edgewise"),
        ("model.onnx -o out.pdf", ".xlsx, .csv or .json"),
        ("model.onnx -o out.csv --sheet cells", "models, layers"),
        ("model.onnx -o link.csv", "overwrite"),
        ("missing.onnx external.onnx -o weights.csv", "overwrite"),
        ("model.onnx --target chip.json -o chip.json", "overwrite"),
        ("model.onnx --shape 1x4x8x8", "takes the shape"),
        ("cycle.onnx", "cycle"),
        ("dangling.onnx", "nothing in the graph produces"),
        ("stride.onnx", "stride"),
    ],
)
def test_refusals_change_nothing(edgewise, classifier, arguments, words):
    folder = edgewise.folder
    (folder / "link.csv").symlink_to(classifier)
    (folder / "later.json").write_text('{"format": 2, "novelty": 1}')
    (folder / "chip.json").write_text('{"format": 1, "name": "chip", "others": "no"}')
    external = {"save_as_external_data": True, "location": "weights.csv", "size_threshold": 0}
    onnx.save(colour_classifier(), folder / "external.onnx", **external)
    edgewise.save(chain([make_node("Add", ["x", "y"], ["y"])], IMAGE), "cycle.onnx")
    edgewise.save(chain([make_node("Add", ["x", "z"], ["y"])], IMAGE), "dangling.onnx")
    edgewise.save(pool("MaxPool", 2, 0), "stride.onnx")
    before = snapshot(folder)
    done = edgewise("inspect", *arguments.split(), status=2)
    assert words in done.stderr and done.stdout == ""
    assert snapshot(folder) == before


def test_many_models_with_a_bad_one_among_them(edgewise):
    for name, model in [("a", colour_classifier()), ("b", single("Relu", IMAGE))]:
        (edgewise.folder / name).mkdir()
        edgewise.save(model, f"{name}/yolo.onnx")
    files = ["-o", "all.xlsx", "-o", "all.csv", "-o", "all.json"]
    done = edgewise("inspect", "a/yolo.onnx", "gone.onnx", "b/yolo.onnx", "--json", *files, status=2)
    assert "error: gone.onnx: no such file" in done.stderr
    document = json.loads(done.stdout)
    assert document == json.loads((edgewise.folder / "all.json").read_text())
    assert [model["macs"] for model in document["models"]] == [576, 0]
    assert [(error["model"], error["status"]) for error in document["errors"]] == [("gone.onnx", 2)]

    book = openpyxl.load_workbook(edgewise.folder / "all.xlsx")
    assert book.sheetnames == ["models", "layers", "weights", "findings"]
    header, *rows = book["models"].values
    table = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert table["model"] == ("a/yolo.onnx", "b/yolo.onnx", "gone.onnx")
    assert (table["Conv 1x1"], table["Relu"], table["macs"]) == ((1, 0, None), (0, 1, None), (576, 0, None))
    assert "no such file" in table["error"][2] and book["layers"].max_row == 1 + 3 + 1
    with open(edgewise.folder / "all.csv", newline="") as file:
        as_text = [["" if cell is None else str(cell) for cell in row] for row in [header, *rows]]
        assert list(csv.reader(file)) == as_text


@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2", '@cmd,"x"', " =A1"])
def test_names_stay_text_in_spreadsheets(edgewise, name):
    edgewise(
        "inspect",
        edgewise.save(colour_classifier(layer=name)),
        "-o",
        "a.xlsx",
        "-o",
        "a.csv",
        "--sheet",
        "layers",
    )
    cell = openpyxl.load_workbook(edgewise.folder / "a.xlsx")["layers"]["B2"]
    assert (cell.data_type, cell.value) == ("s", name)
    with open(edgewise.folder / "a.csv", newline="") as file:
        assert next(csv.DictReader(file))["layer"] == "'" + name


def test_odd_names_harm_neither_terminal_nor_workbook(edgewise):
    model = colour_classifier(layer="é" * 40000 + "\x1b[2J?")
    (edgewise.folder / "odd.onnx").write_bytes(model.SerializeToString().replace(b"2J?", b"2J\xff"))
    text = edgewise("inspect", "odd.onnx", "--target", "kl520", "-o", "a.xlsx").stdout
    assert "\\x1b[2J\\xff" in text and "\x1b" not in text and max(map(len, text.splitlines())) <= 100
    assert set(openpyxl.load_workbook(edgewise.folder / "a.xlsx")["layers"]["B2"].value) == {"é"}


def test_every_real_model_on_every_target(edgewise, shared_data):
    paths = sorted(shared_data.rglob("*.onnx"))
    for target in TARGETS[1:]:
        assert f"Target {target}" in edgewise("inspect", paths[0], "--target", target).stdout
    reports = edgewise.json("inspect", *paths, "--target", "kl720")["models"]
    by_name = {path.stem: report for path, report in zip(paths, reports, strict=True)}
    assert all(report["parameters"] > 0 for report in reports)
    for key in ("macs", "parameters"):
        assert by_name["resnet8_cifar10_nhwc_qdq"][key] == by_name["resnet8_cifar10_nhwc"][key]
