import sys

import numpy as np
import pytest
from harness import make_model, port, reference
from onnx import helper, numpy_helper
from random_graphs import RandomGraph

IMAGE = np.random.default_rng(1).standard_normal((1, 8, 12, 12), np.float32)


def network(spoiled=None, scale=1.0, names="layer"):
    """Four convolutions, each fused with a normalisation and an activation, and a residual sum."""
    random, nodes, weights, value = np.random.default_rng(0), [], {"scale": np.float32(scale)}, "x"
    for i in range(4):
        weights[f"w{i}"] = random.standard_normal((8, 8, 3, 3), np.float32) / 6
        for part in "gbmv":
            weights[f"{part}{i}"] = random.uniform(0.5, 1.5, 8).astype(np.float32)
        if i == spoiled:
            weights[f"w{i}"] = weights[f"w{i}"].transpose(0, 1, 3, 2).copy()
        nodes += [
            helper.make_node("Conv", [value, f"w{i}"], [f"c{i}"], f"{names}{i}", pads=[1] * 4),
            helper.make_node(
                "BatchNormalization",
                [f"c{i}", *(f"{part}{i}" for part in "gbmv")],
                [f"n{i}"],
                f"{names}{i}.norm",
            ),
            helper.make_node("Relu", [f"n{i}"], [value := f"r{i}"], f"{names}{i}.relu"),
        ]
    nodes += [
        helper.make_node("Add", ["r3", "r0"], ["sum"], "sum"),
        helper.make_node("Mul", ["sum", "scale"], ["y"], "gain"),
    ]
    return make_model(nodes, [port("x", ["N", 8, 12, 12])], [port("y", ["N", 8, 12, 12])], weights)


@pytest.fixture
def model(edgewise):
    np.save(edgewise.folder / "x.npy", IMAGE)
    return edgewise.save(network())


@pytest.fixture
def onnxruntime(monkeypatch):
    monkeypatch.setenv("EDGEWISE_PYTHON", sys.executable)


def test_a_model_passes_against_its_unoptimised_self(edgewise, model):
    document = edgewise.json("validate", model, "--layers")
    assert document["passed"] and document["reference"]["kind"] == "self" and document["first_jump"] is None
    assert document["thresholds"] == {
        "min_cosine": 0.999,
        "min_sqnr_db": 27,
        "max_scale_error": 0.01,
        "max_error": None,
    }
    assert 90 < document["outputs"][0]["sqnr_db"] < 300  # folding changes the rounding
    assert all(layer["sqnr_db"] > 90 for layer in document["layers"])
    assert [layer["name"] for layer in document["layers"] if layer["op"] == "Conv"] == [
        f"layer{i}" for i in range(4)
    ]
    assert not any("norm" in layer["name"] for layer in document["layers"])
    assert document == edgewise.json("validate", model, "--layers")
    assert document["outputs"] != edgewise.json("validate", model, "--seed", 1)["outputs"]
    assert max(map(len, edgewise("validate", model, "--layers").stdout.splitlines())) <= 100


@pytest.mark.parametrize("seed", range(30))
def test_every_fused_step_is_compared_with_the_right_value(edgewise, seed):
    document = edgewise.json(
        "validate", edgewise.save(RandomGraph(seed).build(length=10)[0]), "--layers", "--samples", 1
    )
    assert document["passed"] and document["first_jump"] is None and document["layers"]


def test_the_figures_are_numpys(edgewise, model):
    other = edgewise.save(network(spoiled=3), "other.onnx")
    (output,) = edgewise.json("validate", model, "--against", other, "--input", "x.npy", status=1)["outputs"]
    ours, theirs = (np.float64(reference(path, [IMAGE])[0]).ravel() for path in (model, other))
    norm = np.linalg.norm
    expected = [
        ours @ theirs / norm(ours) / norm(theirs),
        20 * np.log10(norm(theirs) / norm(ours - theirs)),
        norm(ours) / norm(theirs),
        np.abs(ours - theirs).max(),
    ]
    assert [output[key] for key in ("cosine", "sqnr_db", "scale", "max_error")] == pytest.approx(
        expected, rel=1e-4
    )


def test_a_wrong_scale_fails_though_the_cosine_is_perfect(edgewise, model):
    command = ("validate", edgewise.save(network(scale=1.03), "loud.onnx"), "--against", model)
    (output,) = edgewise.json(*command, status=1)["outputs"]
    assert output["cosine"] > 0.999999 and output["misses"] == [
        "the scale is wrong: the values are 1.03 times the reference's"
    ]
    assert edgewise.json(*command, "--max-scale-error", 0.05)["passed"]
    assert (
        "largest error is above"
        in edgewise(*command, "--max-scale-error", 0.05, "--max-error", 0.001, status=1).stdout
    )


@pytest.mark.parametrize("names", ["layer", "renamed"])
@pytest.mark.parametrize("spoiled", range(4))
def test_the_layer_where_the_error_jumps_is_named(edgewise, model, spoiled, names):
    command = (
        "validate",
        edgewise.save(network(spoiled, names=names), "bad.onnx"),
        "--against",
        model,
        "--layers",
    )
    assert edgewise.json(*command, status=1)["first_jump"]["name"] == f"{names}{spoiled}"
    assert f"first jumps at layer '{names}{spoiled}'" in edgewise(*command, status=1).stdout


@pytest.mark.parametrize(
    ("recipe", "precision", "cosine"), [("fp16", "fp16", 0.995), ("int8-max", "integer", 0.98)]
)
def test_a_variant_has_the_thresholds_of_its_precision(edgewise, model, recipe, precision, cosine):
    np.save(
        edgewise.folder / "samples.npy", np.random.default_rng(2).standard_normal((8, 8, 12, 12), np.float32)
    )
    for name, source in [("good", model), ("bad", edgewise.save(network(spoiled=2), "spoiled.onnx"))]:
        edgewise("quantize", source, "--recipe", recipe, "--calib", "samples.npy", "-o", f"{name}.onnx")
    flags = ("--against", model, "--data", "samples.npy")
    document = edgewise.json("validate", "good.onnx", *flags, "--layers")
    assert (document["precision"], document["thresholds"]["min_cosine"], document["first_jump"]) == (
        precision,
        cosine,
        None,
    )
    assert (
        "layer2"
        in edgewise.json("validate", "bad.onnx", *flags, "--layers", status=1)["first_jump"]["counterpart"]
    )

    edgewise("compile", "good.onnx", "-o", "good.ewp")
    assert edgewise.json("validate", "good.ewp", *flags)["outputs"] == document["outputs"]
    assert edgewise.json("validate", "good.ewp")["precision"] == precision
    assert "--layers needs" in edgewise.fails("validate", "good.ewp", *flags, "--layers")


def test_a_lost_activation_is_blamed_on_its_own_layer(edgewise, model):
    lossy = network()
    lossy.graph.node[5].op_type = "Identity"
    document = edgewise.json(
        "validate", edgewise.save(lossy, "lossy.onnx"), "--against", model, "--layers", status=1
    )
    assert document["first_jump"]["name"] == "layer1"


def test_a_scale_that_was_moved_between_layers_is_no_jump(edgewise, model):
    moved = network(spoiled=3)
    for tensor in moved.graph.initializer:
        factor = {"g1": 4, "b1": 4, "w2": 0.25}.get(tensor.name, 1)
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(factor), tensor.name)
        )
    document = edgewise.json(
        "validate", edgewise.save(moved, "moved.onnx"), "--against", model, "--layers", status=1
    )
    assert document["first_jump"]["name"] == "layer3"


def test_the_reference_takes_the_sizes_of_the_model(edgewise, model):
    edgewise("compile", model, "--shape", "3x8x12x12", "-o", "three.ewp")
    assert edgewise.json("validate", "three.ewp", "--against", model)["outputs"][0]["shape"] == [3, 8, 12, 12]
    assert "the reference's is" in edgewise.fails("validate", model, "--against", "three.ewp")
    assert "cannot change a plan" in edgewise.fails("validate", "three.ewp", "--shape", "1x8x12x12")


def test_against_onnx_runtime(edgewise, model, onnxruntime, monkeypatch):
    (edgewise.folder / "numpy.py").write_text("raise SystemExit('not the library')")
    (edgewise.folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(edgewise.folder / "scratch"))
    document = edgewise.json("validate", model, "--against", "onnxruntime")
    assert document["reference"]["kind"] == "onnxruntime" and document["outputs"][0]["sqnr_db"] > 90
    edgewise.save(network(spoiled=1), "bad.onnx")
    assert not edgewise.json("validate", "bad.onnx", "--against", f"onnxruntime:{model}", status=1)["passed"]
    assert "do not pair" in edgewise.fails(
        "validate", model, "--against", "onnxruntime", "--outputs", "r1,y", status=4
    )
    monkeypatch.setenv("EDGEWISE_PYTHON", "./no-python")
    assert "EDGEWISE_PYTHON" in edgewise.fails("validate", model, "--against", "onnxruntime", status=4)
    assert not list((edgewise.folder / "scratch").iterdir())


def test_several_inputs_and_outputs_are_paired_by_name(edgewise, onnxruntime):
    nodes = [
        helper.make_node("Gather", ["a", "index"], ["picked"]),
        helper.make_node("Div", ["a", "b"], ["ratio"]),
    ]
    inputs = [port("a", [4]), port("b", [4]), port("index", [2], np.int64)]
    outputs = [port("picked", [2]), port("ratio", [4])]
    model = edgewise.save(make_model(nodes, inputs, outputs))
    edgewise.save(make_model(nodes, inputs[::-1], outputs[::-1]), "reversed.onnx")
    for against in ("reversed.onnx", "onnxruntime:reversed.onnx"):
        for flags in ((), ("--const", "b=2")):
            assert edgewise.json("validate", model, "--against", against, "--max-error", 1e-3, *flags)[
                "passed"
            ]


def test_a_variant_is_validated_with_the_flags_that_made_it(edgewise):
    nodes = [helper.make_node("Mul", ["x", "gain"], ["y"])]
    model = edgewise.save(make_model(nodes, [port("x", [4]), port("gain", [])], [port("y", [4])]))
    edgewise("quantize", model, "--recipe", "fp32", "--const", "gain=2", "-o", "variant.onnx")
    command = ("validate", "variant.onnx", "--against", model, "--const")
    assert edgewise.json(*command, "gain=2")["passed"]
    assert not edgewise.json(*command, "gain=3", status=1)["passed"]
    assert "no input 'gian'" in edgewise.fails(*command, "gian=2")


def test_against_saved_outputs(edgewise, model):
    (expected,) = reference(model, [IMAGE])
    edgewise("run", model, "--input", "x.npy", "-o", "saved")
    np.savez(edgewise.folder / "named.npz", y=expected, other=expected + 1)
    np.save(edgewise.folder / "flat.npy", np.float64(expected).ravel())
    command = ("validate", model, "--input", "x.npy", "--against")
    assert edgewise.json(*command, "saved")["outputs"][0]["sqnr_db"] == 300
    assert edgewise.json(*command, "named.npz")["passed"] and edgewise.json(*command, "flat.npy")["passed"]
    assert not edgewise.json(*command, "named.npz:other", status=1)["passed"]

    np.save(edgewise.folder / "wrong.npy", expected.transpose(0, 2, 3, 1))
    assert "1x12x12x8" in edgewise.fails(*command, "wrong.npy")
    np.save(edgewise.folder / "wrong.npy", expected * 0)
    assert edgewise.json(*command, "wrong.npy", status=1)["outputs"][0]["cosine"] == 0
    expected[0, 0, 0, 0] = np.nan
    np.save(edgewise.folder / "wrong.npy", expected)
    assert "NaN" in edgewise(*command, "wrong.npy", status=1).stdout


def test_an_output_with_nothing_to_compare_fails(edgewise):
    model = make_model([helper.make_node("Log", ["x"], ["y"])], [port("x", [4])], [port("y", [4])])
    assert (
        "nothing could be compared"
        in edgewise("validate", edgewise.save(model), "--input-range=-2,-1", status=1).stdout
    )
    model = make_model([helper.make_node("Relu", ["x"], ["y"])], [port("x", [1, 0])], [port("y", [1, 0])])
    assert edgewise.json("validate", edgewise.save(model), status=1)["outputs"][0]["misses"] == [
        "the output is empty"
    ]
