"""Every recipe and target, against ONNX's checker, ONNX Runtime and ml_dtypes."""

from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from harness import REPOSITORY, assert_close, make_model, port, reference
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node as node
from onnx.reference import ReferenceEvaluator
from quantizing import CALIB, constants, feeding, quantize, sqnr, stored_weights

# The least SQNR of each, in decibels, on network().
RECIPES = {
    "fp16": 55,
    "int8": 33,
    "int8-dynamic": 30,
    "w8a16": 36,
    "w4a8": 14,
    "fp8-max": 19,
    "fp8-entropy": 19,
}
RECIPES |= {
    f"int8-{rule}{end}": 26 for rule in ("max", "entropy", "percentile", "mse") for end in ("", "-asym")
}
RECIPES |= {
    f"int4-{method}": 10 for method in ("rtn", "awq-clip", "awq-lite", "awq-lite-asym", "awq-full", "gptq")
}


def network(spread=1.0):
    """Convolutions, a residual, a normalisation and both kinds of dense layer."""
    random = np.random.default_rng(0)
    shapes = {
        "stem": (16, 3, 3, 3),
        "grouped": (16, 8, 3, 3),
        "depthwise": (16, 1, 3, 3),
        "point": (160, 16, 1, 1),
    }
    shapes |= {"mix": (160, 48), "head": (10, 48)}
    weights = {
        name: np.float32(random.normal(0, (np.prod(shape) / shape[name == "mix"]) ** -0.5, shape))
        for name, shape in shapes.items()
    }
    uneven = np.float32(spread ** random.random(16))
    weights["depthwise"] *= uneven[:, None, None, None]
    weights["point"] /= uneven[:, None, None]
    weights |= {"bias": np.float32(random.normal(0, 0.3, 16)), "tokens": np.array([0, 160, -1])}
    weights["gamma"] = np.float32(spread ** random.random(160))
    weights["mix"] /= weights["gamma"][:, None]
    nodes = [
        node("Conv", ["x", "stem", "bias"], ["a"], "stem", pads=[1] * 4),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "grouped", "bias"], ["c"], "block/grouped", pads=[1] * 4, group=2),
        node("Add", ["b", "c"], ["d"], "block/sum"),
        node("Conv", ["d", "depthwise"], ["e"], "depthwise", strides=[2, 2], group=16),
        node("Relu", ["e"], ["f"], "depthwise/relu"),
        node("Conv", ["f", "point"], ["g"], "point"),
        node("Reshape", ["g", "tokens"], ["h"]),
        node("Transpose", ["h"], ["i"], perm=[0, 2, 1]),
        node("LayerNormalization", ["i", "gamma"], ["j"], "norm"),
        node("MatMul", ["j", "mix"], ["k"], "mix"),
        node("ReduceMean", ["k"], ["l"], axes=[1], keepdims=0),
        node("Gemm", ["l", "head"], ["y"], "head", transB=1),
    ]
    return make_model(nodes, [port("x", ["N", 3, 9, 9])], [port("y", ["N", 10])], weights)


def samples(count, seed):
    """Neighbouring pixels are alike, as in images."""
    noise = np.random.default_rng(seed).standard_normal((count, 3, 9, 9))
    return np.float32(noise.cumsum(2).cumsum(3) / 5)


UNSEEN = samples(32, 1)


@pytest.fixture
def model(edgewise):
    np.save(edgewise.folder / "samples.npy", samples(64, 0))
    return edgewise.save(network())


def fidelity(edgewise, model, recipe, *flags):
    return sqnr(
        reference(quantize(edgewise, model, recipe, *flags)[1], [UNSEEN])[0], reference(model, [UNSEEN])[0]
    )


def test_every_recipe_is_tested(edgewise):
    assert {recipe["name"] for recipe in edgewise.json("quantize", "--list")["recipes"]} == {
        *RECIPES,
        "fp32",
        "auto",
    }


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_means_the_same_here_and_in_onnx_runtime(edgewise, model, recipe):
    document, variant = quantize(edgewise, model, recipe, "--threads", 1)
    (expected,), (theirs,) = reference(model, [UNSEEN]), reference(variant, [UNSEEN])
    (ours,) = edgewise.run("variant.onnx", [UNSEEN])
    assert sqnr(theirs, expected) > RECIPES[recipe] and sqnr(ours, theirs) > min(RECIPES[recipe] + 8, 50)
    assert variant.opset_import[0].version == (
        21 if "4" in recipe or recipe == "w8a16" else 19 if "fp8" in recipe else 17
    )
    assert document["quantized"]["weights"] > 0.7
    assert recipe == "int4-rtn" or abs(document["sqnr_db"] - sqnr(theirs, expected)) < 6
    least = 0.99 if recipe == "int8-dynamic" else 1  # which leaves the depthwise layer in float
    assert (document["quantized"]["integer_macs"] >= least) == recipe.startswith(("int8", "w"))
    assert quantize(edgewise, model, recipe, "--threads", 3)[1] == variant


def test_each_method_beats_the_plainer_one(edgewise, model):
    int4 = {
        method: fidelity(edgewise, model, f"int4-{method}")
        for method in ("rtn", "awq-clip", "awq-lite", "gptq")
    }
    assert int4["gptq"] > int4["awq-clip"] + 1 and min(int4["awq-clip"], int4["awq-lite"]) > int4["rtn"] + 1
    for flags in ((), ("--per-tensor",)):
        assert (
            fidelity(edgewise, network(100), "int8", *flags)
            > fidelity(edgewise, network(100), "int8-mse-asym", *flags) + 6
        )


def dense(weights, rank=2):
    layer = (
        node("Gemm", ["x", "w"], ["y"], "it", transB=1)
        if rank == 2
        else node("MatMul", ["x", "w"], ["y"], "it")
    )
    shapes = (["N", *[1] * (rank - 2), size] for size in weights.shape[::-1])
    return make_model(
        [layer],
        [port("x", next(shapes))],
        [port("y", next(shapes))],
        {"w": weights if rank == 2 else weights.T},
    )


@pytest.mark.parametrize("rank", [2, 3])
def test_int4_quantizes_as_the_onnx_reference_does(edgewise, rank):
    weights = np.float32(
        np.random.default_rng(0).integers(-14, 15, (7, 75)) / 4
    )  # ties, and a short last block
    weights[1], weights[2, :32] = np.random.default_rng(1).standard_normal(75), 0
    document, variant = quantize(edgewise, dense(weights, rank), "int4-rtn", "--block", 32, calib=())
    values, scales, zeros = (part if rank == 2 else part.T for part in stored_weights(variant, "it"))
    largest = np.maximum.reduceat(np.abs(weights), [0, 32, 64], axis=1)
    assert values.dtype == ml_dtypes.int4 and np.array_equal(
        scales, np.maximum(largest / np.float32(7), np.float32(1e-5))
    )
    oracle = ReferenceEvaluator(node("QuantizeLinear", ["w", "s", "z"], ["q"], axis=1, block_size=32))
    assert np.array_equal(values, oracle.run(None, {"w": weights, "s": scales, "z": zeros})[0])
    assert document["quantized"]["weights_by_type"] == {"int4": 1}


def test_float8_quantizes_as_ml_dtypes_does(edgewise):
    every = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(np.float32)
    steps = np.sort(every[np.isfinite(every)])
    ties = (steps[1:] + steps[:-1]) / 2
    x = np.concatenate(
        [every, ties, np.nextafter(ties, 0), np.nextafter(ties, 999), [464, 465, -1e9, np.inf, 1e-30]],
        dtype=np.float32,
    )
    nodes = [node("QuantizeLinear", ["x", "s", "z"], ["q"]), node("DequantizeLinear", ["q", "s", "z"], ["y"])]
    weights = {"s": np.float32(1), "z": np.zeros((), ml_dtypes.float8_e4m3fn)}
    for saturate in (1, 0):
        nodes[0] = node("QuantizeLinear", ["x", "s", "z"], ["q"], saturate=saturate)
        (y,) = edgewise.run(
            make_model(nodes, [port("x", x.shape)], [port("y", x.shape)], weights, opset=19), [x]
        )
        np.testing.assert_array_equal(
            y, (np.clip(x, -448, 448) if saturate else x).astype(ml_dtypes.float8_e4m3fn).astype(np.float32)
        )
    nodes[1] = node("Cast", ["q"], ["y"], to=TensorProto.FLOAT)
    bits_as_numbers = edgewise.save(
        make_model(nodes, [port("x", x.shape)], [port("y", x.shape)], weights, opset=19)
    )
    assert "float8e4m3fn" in edgewise.fails("compile", bits_as_numbers, "-o", "plan.ewp", status=3)

    row = x[np.abs(x) <= 448]
    np.save(edgewise.folder / "samples.npy", row[None])
    values, scales, _ = stored_weights(
        quantize(edgewise, dense(np.stack([row, row / 3])), "fp8-max")[1], "it"
    )
    assert (
        scales[0] == 1
        and values.tobytes()
        == (np.stack([row, row / 3]) / scales[:, None]).astype(ml_dtypes.float8_e4m3fn).tobytes()
    )


def test_each_rule_chooses_its_range(edgewise):
    values = np.float32(np.random.default_rng(0).standard_normal((2000, 500)) + 1)
    values[0, 0] = 40
    np.save(edgewise.folder / "samples.npy", values)

    def ends(recipe, *flags):
        variant = quantize(
            edgewise, dense(np.ones((2, 500), np.float32)), recipe, "--calib-samples", 2000, *flags
        )[1]
        scale, zero = (constants(variant)[name] for name in feeding(variant, "it", 0).input[1:])
        return ([0, 255] - np.float32(zero)) * scale if recipe.endswith("asym") else 127 * scale

    assert ends("int8-max") == pytest.approx(40) and ends("int8-max-asym") == pytest.approx(
        [values.min(), 40], abs=0.1
    )
    assert ends("int8-percentile", "--percentile", 99.9) == pytest.approx(
        np.percentile(np.abs(values), 99.9), rel=0.01
    )
    assert ends("int8-percentile-asym", "--percentile", 99) == pytest.approx(
        np.percentile(values, [0.5, 99.5]), rel=0.02
    )
    assert 4 < ends("int8-entropy") < 7
    errors = {
        end: np.square(np.clip(np.round(values * 127 / end), -128, 127) * end / 127 - values).sum()
        for end in (ends("int8-mse"), *range(4, 41, 2))
    }
    assert errors[ends("int8-mse")] < 1.01 * min(errors.values())


@pytest.mark.parametrize("recipe", ["int8", "int8-max"])
def test_each_target_gets_its_layout(edgewise, model, recipe):
    def layout(target):
        variant = quantize(edgewise, model, recipe, "--target", target)[1]
        assert sqnr(reference(variant, [UNSEEN])[0], reference(model, [UNSEEN])[0]) > 22
        assert sqnr(edgewise.run("variant.onnx", [UNSEEN])[0], reference(variant, [UNSEEN])[0]) > 30
        zeros = [
            constants(variant)[each.input[2]]
            for each in variant.graph.node
            if each.op_type == "QuantizeLinear"
        ]
        return variant, {zero.dtype.name for zero in zeros}, zeros

    variant, types, zeros = layout("tensorrt")
    assert types == {"int8"} and not any(zeros) and len(zeros) == 6 and feeding(variant, "stem", 2) is None
    assert [feeding(variant, "block/sum", side).op_type for side in (0, 1)] == ["DequantizeLinear", "Conv"]

    variant, types, _ = layout("qnn")
    assert types == {"uint8"} and variant.graph.node[-1].op_type == "DequantizeLinear"
    assert (
        feeding(variant, "norm", 0).op_type == "DequantizeLinear"
        and stored_weights(variant, "mix")[1].size == 1
    )

    # With its optimisations on, it fuses convolutions. Without VNNI, unbounded weights saturate those.
    variant, types, _ = layout("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(edgewise.folder / "fused.onnx")
    (fused,) = onnxruntime.InferenceSession(variant.SerializeToString(), options).run(None, {"x": UNSEEN})
    assert types == {"uint8"} and sqnr(fused, reference(variant, [UNSEEN])[0]) > 35
    assert (
        Counter(each.op_type for each in onnx.load(edgewise.folder / "fused.onnx").graph.node)["QLinearConv"]
        >= 3
    )
    pairs = stored_weights(variant, "block/grouped")[0].astype(int).reshape(16, 4, 2, 9).sum(2)
    assert 100 < np.abs(pairs).max() <= 128


def test_what_a_target_lacks_is_refused(edgewise, model):
    for recipe, target, words in [
        ("int8-max-asym", "tensorrt", "zero points"),
        ("w4a8", "tensorrt", "different widths"),
        ("fp8-max", "qnn", "8-bit floats"),
    ]:
        assert words in edgewise.fails(
            "quantize", model, "--recipe", recipe, "--target", target, *CALIB, "-o", "no.onnx"
        )
    shares = [
        quantize(edgewise, model, "int4-rtn", "--target", target)[0]["quantized"]["macs"]
        for target in ("cpu", "tensorrt")
    ]
    assert shares[0] > shares[1] > 0


def test_nodes_are_kept_in_float_by_name_pattern_or_type(edgewise, model):
    for flags, kept in [
        (("--keep-float", "stem,head"), {"stem", "head"}),
        (("--keep-float", "block/*"), {"block/grouped"}),
        (("--keep-float-types", "gemm,DepthwiseConv"), {"head", "depthwise"}),
    ]:
        document, variant = quantize(edgewise, model, "int8", *flags)
        layers = [each.name for each in variant.graph.node if each.op_type in ("Conv", "Gemm", "MatMul")]
        assert {name for name in layers if feeding(variant, name, 1) is None} == kept
        assert 0 < document["quantized"]["integer_macs"] < 1 and document["sqnr_db"] > 30
    half = quantize(edgewise, model, "fp16", "--keep-float", "head")[0]["quantized"]["weights_by_type"]
    assert list(half) == ["float32", "float16"]
    for flags, words in [
        (("--keep-float", "hed"), "no node is called"),
        (("--keep-float", "*/relu"), "is folded"),
        (("--keep-float-types", "LSTM"), "has no LSTM"),
    ]:
        assert words in edgewise.fails("quantize", model, "--recipe", "int8", *CALIB, *flags, "-o", "no.onnx")


def test_a_tail_that_decodes_boxes_stays_in_float(edgewise, model):
    nodes = [
        node("Conv", ["x", "w"], ["a"], "bins"),
        node("Softmax", ["a"], ["b"], axis=1),
        node("Conv", ["b", "ramp"], ["y"], "distance"),
    ]
    weights = {
        "w": constants(network())["stem"],
        "ramp": np.arange(16, dtype=np.float32).reshape(1, 16, 1, 1),
    }
    variant = quantize(
        edgewise, make_model(nodes, [port("x", [1, 3, 9, 9])], [port("y", [1, 1, 7, 7])], weights), "int8"
    )[1]
    assert feeding(variant, "distance", 1) is None and feeding(variant, "bins", 1)


@pytest.mark.parametrize(("factor", "calib"), [(1e6, ()), (3e4, CALIB)])
def test_fp16_keeps_what_would_overflow(edgewise, model, factor, calib):
    nodes = [
        node("Conv", ["x", "w"], ["a"], "safe"),
        node("Abs", ["a"], ["b"]),
        node("Mul", ["b", "factor"], ["c"], "large"),
        node("Sqrt", ["c"], ["y"], "root"),
    ]
    weights = {"w": constants(network())["stem"], "factor": np.float32(factor)}
    wide = make_model(nodes, [port("x", ["N", 3, 9, 9])], [port("y", ["N", 16, 7, 7])], weights)
    document, variant = quantize(edgewise, wide, "fp16", calib=calib)
    assert document["notes"][-1] == "kept in float32, where float16 lacks the range: 'large', 'root'"
    assert document["quantized"]["weights_by_type"] == {"float16": 1}
    assert_close(
        ReferenceEvaluator(variant).run(None, {"x": UNSEEN[:2]})[0], reference(wide, [UNSEEN[:2]])[0], 0.02
    )


def test_a_saved_calibration_serves_every_recipe(edgewise, model):
    assert edgewise.json("quantize", model, *CALIB, "--save-calib", "saved.ewc")["output"] is None
    for recipe in ("int8-entropy", "int8", "int4-awq-full", "fp16"):
        document, variant = quantize(edgewise, model, recipe, calib=("--calib", "saved.ewc"))
        assert variant == quantize(edgewise, model, recipe)[1] and document["calibration"]["samples"] == 64
    assert (
        "no samples to check"
        in quantize(edgewise, model, "int8", "--per-tensor", calib=("--calib", "saved.ewc"))[0]["notes"][0]
    )
    command = ("quantize", model, "--recipe", "int8", "--calib", "saved.ewc", "-o", "no.onnx")
    whole = (edgewise.folder / "saved.ewc").read_bytes()
    for contents, words in [(whole[:length], "cut short") for length in (8, 30, 999, -1)] + [
        (whole[:5000] + b"\xff" * 8 + whole[5008:], "damaged"),
        (whole[:8] + b"\3" + whole[9:], "format 3"),
    ]:
        (edgewise.folder / "saved.ewc").write_bytes(contents)
        assert words in edgewise.fails(*command)
    (edgewise.folder / "saved.ewc").write_bytes(whole)
    edgewise.save(network(2))
    assert "saved for another model" in edgewise.fails(*command)


def test_a_calibration_that_an_earlier_version_saved_still_serves(edgewise):
    """Its statistics are filed under graphs as the passes leave them, so a change there would orphan it."""
    model, saved = (REPOSITORY / "tests/saved" / name for name in ("network.onnx", "network.1.ewc"))
    x = np.random.default_rng(1).random((1, 3, 8, 8), np.float32)
    for recipe, *flags in (["int8-entropy"], ["int8"], ["int8", "--per-tensor"], ["fp16"]):
        edgewise("quantize", model, "--recipe", recipe, *flags, "--calib", saved, "-o", "variant.onnx")
        assert_close(edgewise.run(edgewise.folder / "variant.onnx", [x])[0], reference(model, [x])[0], 0.05)


def test_weights_can_go_to_a_file_of_their_own(edgewise, model):
    inside = reference(quantize(edgewise, model, "w4a8")[1], [UNSEEN])[0]
    document = quantize(edgewise, model, "w4a8", "--external-data")[0]
    sizes = [(edgewise.folder / name).stat().st_size for name in ("variant.onnx", "variant.onnx.data")]
    assert sum(sizes) == document["size_bytes"] and sizes[1] > 160 * 48 / 2
    assert np.array_equal(reference(edgewise.folder / "variant.onnx", [UNSEEN])[0], inside)
    assert sqnr(edgewise.run("variant.onnx", [UNSEEN])[0], inside) > 25


@pytest.mark.parametrize(
    "recipe", ["int8", "int8-entropy", "w8a16", "w4a8", "fp8-max", "int4-awq-full", "int4-gptq"]
)
def test_dead_channels_and_huge_biases_do_no_harm(edgewise, model, recipe):
    odd = network()
    for tensor in odd.graph.initializer:
        array = numpy_helper.to_array(tensor).copy()
        if tensor.name in ("stem", "grouped", "depthwise"):
            array[:3] *= np.float32([0, 0, 1e-25])[:, None, None, None]
        if tensor.name == "bias":
            array[:3] = [0, 2, -2]
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    assert fidelity(edgewise, odd, recipe) > RECIPES[recipe] - 6


@pytest.mark.parametrize("flags", [(), ("--per-tensor",), ("--target", "qnn")])
@pytest.mark.parametrize("recipe", ["int8", "w8a16"])
def test_a_class_that_a_huge_bias_masks_spoils_no_other(edgewise, model, recipe, flags):
    masked = network()
    masked.graph.node[-1].input.append("mask")
    masked.graph.initializer.append(numpy_helper.from_array(np.float32([-1e9] + [0] * 9), "mask"))
    onnx.helper.set_model_props(masked, {"names": "a, b"})
    variant = quantize(edgewise, masked, recipe, *flags)[1]
    (actual,), (expected,) = reference(variant, [UNSEEN]), reference(masked, [UNSEEN])
    assert sqnr(actual[:, 1:], expected[:, 1:]) > 24 and actual[:, 0] == pytest.approx(-1e9, rel=1e-3)
    assert variant.metadata_props == masked.metadata_props


def test_a_mask_sets_no_scale(edgewise):
    random = np.random.default_rng(0)
    weights = {name: np.float32(random.normal(0, 0.3, (8, 8))) for name in ("first", "last")}
    nodes = [
        node("MatMul", ["x", "first"], ["a"]),
        node("Add", ["a", "mask"], ["b"]),
        node("Softmax", ["b"], ["c"]),
    ]
    nodes += [node("MatMul", ["c", "x"], ["d"]), node("MatMul", ["d", "last"], ["y"])]
    weights["mask"] = np.triu(np.full((8, 8), -1e4, np.float32), 1)
    causal = make_model(nodes, [port("x", ["N", 8, 8])], [port("y", ["N", 8, 8])], weights)
    np.save(edgewise.folder / "samples.npy", random.standard_normal((32, 8, 8), np.float32))
    assert quantize(edgewise, causal, "int8", "--target", "qnn")[0]["sqnr_db"] > 25


def test_poor_calibration_data_is_named(edgewise, model):
    command = ("quantize", model, "--recipe", "int8", *CALIB, "-o", "no.onnx")
    document = quantize(edgewise, model, "int8", "--calib-samples", 1)[0]
    assert "only 1 distinct sample" in document["notes"][0] and document["validation"]["samples"] > 1
    np.save(edgewise.folder / "samples.npy", samples(2, 0).repeat(20, axis=0))
    assert "only 2 distinct samples" in quantize(edgewise, model, "int8")[0]["notes"][0]
    spoiled = samples(5, 0)
    spoiled[3, 0, 0, 0] = np.nan
    for data, words in [
        (spoiled, "input 'x' is NaN or infinite in calibration batch 3"),
        (spoiled[:2] * 0, "all zeros"),
        (spoiled[:2] * 0 + 1, "all one value"),
        (spoiled[..., :8], "is not rows of 1x3x9x9"),
    ]:
        np.save(edgewise.folder / "samples.npy", data)
        assert words in edgewise.fails(*command)
    np.save(edgewise.folder / "samples.npy", UNSEEN)
    assert "quantized already" in edgewise.fails(
        "quantize", edgewise.save(quantize(edgewise, model, "fp8-max")[1]), *command[2:]
    )


def test_outliers_after_an_activation_are_smoothed(edgewise):
    random = np.random.default_rng(0)
    loud = np.float32([300] + [1] * 63)
    weights = {
        "up": np.float32(random.normal(0, 0.25, (16, 64))) * loud,
        "down": np.float32(random.normal(0, 0.1, (64, 16))) / loud[:, None],
    }
    nodes = [
        node("MatMul", ["x", "up"], ["a"]),
        node("Gelu", ["a"], ["b"]),
        node("MatMul", ["b", "down"], ["y"]),
    ]
    mlp = make_model(nodes, [port("x", ["N", 20, 16])], [port("y", ["N", 20, 16])], weights, opset=20)
    np.save(edgewise.folder / "samples.npy", random.standard_normal((128, 20, 16), np.float32))
    x = random.standard_normal((8, 20, 16), np.float32)
    plain, best = (
        sqnr(reference(quantize(edgewise, mlp, recipe)[1], [x])[0], reference(mlp, [x])[0])
        for recipe in ("int8-mse-asym", "int8")
    )
    assert best > plain + 10
