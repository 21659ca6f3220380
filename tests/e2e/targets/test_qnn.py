"""The qnn back end: Qualcomm's real compiler and emulator, from the wheel, and a stand-in for qnn-net-run."""

import json
import platform

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import helper
from vendors import KIT, StandIn, phone_with_python, residual_classifier, rows_of, worst_sqnr

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("dynamic_runner"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator is for x86"),
]

ON_IT = ("--backend", "qnn")
IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)


def on_cpu(document):
    return {node["name"] for node in document["placement"] if node["provider"] == "CPU"}


def run(edgewise, model, *flags):
    np.save(edgewise.folder / "x.npy", IMAGE)
    document = edgewise.json("run", edgewise.save(model), "--input", "x.npy", "-o", ".", *ON_IT, *flags)
    return document, np.load(edgewise.folder / "output_0.npy")


def test_8a8w_and_16a8w_are_compiled_whole_and_scored_but_never_timed(edgewise, colours):
    flags = ("--data", colours, "--preprocess", "unit", "--recipes", "int8,w8a16,fp8-max", *ON_IT)
    rows = rows_of(edgewise.json("sweep", edgewise.save(residual_classifier()), *flags))
    for recipe in ("fp32", "int8", "w8a16"):
        row = rows[recipe, "qnn"]
        assert row["metrics"]["top1"] == 0.8 and worst_sqnr(row) > 30 and not on_cpu(row)
        assert row["emulated"] and "latency_ms" not in row and row["build_seconds"] > 0
        assert [node.op_type for node in onnx.load(edgewise.folder / row["artifact"]).graph.node] == [
            "EPContext"
        ]
    assert rows["int8", "qnn"]["target"] == "qnn"
    assert "8-bit floats, which qnn does not take" in rows["fp8-max", "qnn"]["reason"]
    assert "emulated on x86, so it is never timed" in edgewise.fails("bench", "model.onnx", *ON_IT)


def test_a_context_binary_is_compiled_for_a_named_soc(edgewise, cache):
    compile_for = ("compile", edgewise.save(residual_classifier()), *ON_IT, "--qnn-soc")
    assert edgewise.json(*compile_for, "SM8650", "-o", "new.onnx")["other_files"] == ["new.onnx.bin"]
    edgewise(*compile_for, "sm8350", "-o", "old.bin")
    new, old = ((edgewise.folder / name).read_bytes() for name in ("new.onnx.bin", "old.bin"))
    assert new in (edgewise.folder / "new.onnx").read_bytes() and len(old) > 1000 and len(new) != len(old)
    assert "built earlier" in edgewise(*compile_for, "sm8350", "-o", "again.bin").stdout
    edgewise(*compile_for, "SM8650", "--keep-on-cpu", "head", "-o", "new.onnx")
    assert not (edgewise.folder / "new.onnx.bin").exists()
    assert "is a compiled context" in edgewise.fails("validate", "new.onnx", *ON_IT)
    assert "check --qnn-soc" in edgewise(*compile_for, 999, "-o", "x.bin", status=3).stderr
    assert "unknown SoC 'SM9999'" in edgewise.fails(*compile_for, "SM9999", "-o", "x.bin")
    assert "--qnn-soc" in edgewise.fails(*compile_for[:-1], "-o", "x.bin")


def test_floats_are_of_16_bits_for_a_named_soc(edgewise):
    document, scores = run(
        edgewise, residual_classifier(), "--qnn-soc", "SM8650", "--qnn-performance", "balanced"
    )
    error = np.abs(scores - reference(residual_classifier(), [IMAGE])[0]).max()
    assert 1e-6 < error < 1e-2 and document["notes"] == ["the HTP computes floats in 16 bits"]


@pytest.mark.parametrize(
    ("flag", "value", "kept"),
    [("--keep-on-cpu", "br*", {"branch"}), ("--keep-on-cpu-types", "Conv,Gemm", {"stem", "branch", "head"})],
)
def test_nodes_are_kept_off_the_accelerator(edgewise, flag, value, kept):
    model = residual_classifier()
    document, scores = run(edgewise, model, flag, value)
    assert on_cpu(document) & {node.name for node in model.graph.node} == kept
    assert_close(scores, reference(model, [IMAGE])[0], 1e-2)
    assert "no node matches 'Nothing'" in edgewise.fails(
        "run", "model.onnx", "--input", "x.npy", "-o", ".", *ON_IT, flag, "Nothing"
    )


def test_a_node_that_it_declines_needs_leave_to_fall_back(edgewise):
    nodes = [
        helper.make_node("Relu", ["x"], ["a"], "taken"),
        helper.make_node("Acosh", ["a"], ["y"], "declined"),
    ]
    model = make_model(nodes, [port("x", IMAGE.shape)], [port("y", IMAGE.shape)])
    assert on_cpu(run(edgewise, model, "--allow-fallback")[0]) == {"declined"}
    assert "'declined' (Acosh)" in edgewise.fails(
        "run", "model.onnx", "--input", "x.npy", "-o", ".", *ON_IT, status=3
    )
    whole = ("compile", "model.onnx", *ON_IT, "--qnn-soc", 57, "--allow-fallback", "-o", "model.bin")
    assert "needs the whole model" in edgewise.fails(*whole, status=3)


def retinanet_heads():
    """One pair of towers serves five levels, whose results are turned and joined as torchvision does it."""
    random, nodes = np.random.default_rng(1), []
    shapes = {
        "stem": (8, 3, 8, 8),
        "down": (8, 8, 3, 3),
        "tower": (8, 8, 3, 3),
        "cls": (9 * 4, 8, 3, 3),
        "box": (9 * 4, 8, 3, 3),
    }
    weights = {
        name: np.float32(random.normal(0, np.prod(shape[1:]) ** -0.5, shape))
        for name, shape in shapes.items()
    }
    weights |= {"split": np.int64([1, 9, 4, -1]), "rows": np.int64([1, -1, 4])}

    def add(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
        return nodes[-1].output[0]

    levels = [add("Conv", "image", "stem", strides=[8, 8])]
    while len(levels) < 5:
        levels.append(add("Conv", levels[-1], "down", strides=[2, 2], pads=[1] * 4))
    towers = [add("Relu", add("Conv", level, "tower", pads=[1] * 4)) for level in levels]
    for head, output in (("cls", "cls_logits"), ("box", "bbox_regression")):
        split = [add("Reshape", add("Conv", tower, head, pads=[1] * 4), "split") for tower in towers]
        parts = [add("Reshape", add("Transpose", part, perm=[0, 3, 1, 2]), "rows") for part in split]
        nodes.append(helper.make_node("Concat", parts, [output], head, axis=1))
    outputs = [port(name, [1, 774, 4]) for name in ("cls_logits", "bbox_regression")]
    return make_model(nodes, [port("image", [1, 3, 64, 64])], outputs, weights)


def test_a_retinanets_raw_heads_are_compiled_whole(edgewise):
    np.save(
        edgewise.folder / "images.npy", np.random.default_rng(0).integers(0, 256, (16, 64, 64, 3), np.uint8)
    )
    edgewise.save(retinanet_heads())
    project = {
        "models": "model.onnx",
        "calib": "images.npy",
        "preprocess": "unit",
        "backends": "qnn",
        "recipes": ["int8", "w8a16"],
    }
    (edgewise.folder / "edgewise.yaml").write_text(json.dumps(project))
    for row in edgewise.json("sweep")["results"]:
        assert worst_sqnr(row) > 25 and not on_cpu(row) and len(row["validation"]["outputs"]) == 2


@pytest.mark.skipif(not KIT.exists(), reason="conda-forge's ONNX Runtime is not installed")
def test_without_the_plugin_it_says_what_to_install(edgewise, classifier):
    assert "pip install onnxruntime-qnn" in edgewise.fails(
        "bench", classifier, *ON_IT, "--onnxruntime", KIT, status=4
    )


def phone_with_net_run(lab, inputs, outputs):
    phone = phone_with_python(lab)
    folder = phone.root / "data/local/tmp"
    for library in ("libQnnHtp.so", "libQnnHtpNetRunExtensions.so", "libQnnHtpV75Skel.so"):
        (folder / library).touch()
    StandIn.install("qnn_profile_viewer", folder / "qnn-profile-viewer", phone.root)
    return phone, StandIn.install(
        "qnn_net_run", folder / "qnn-net-run", phone.root, inputs=inputs, outputs=outputs
    )


@pytest.mark.rigs
def test_a_phone_runs_the_context_binary_with_qnn_net_run(edgewise, lab, colours):
    phone, net_run = phone_with_net_run(lab, {"image": [1, 3, 8, 8]}, {"/head/out:0": [1, 3]})
    sweep = (
        "sweep",
        edgewise.save(residual_classifier(output_name="/head/out:0")),
        "--data",
        colours,
        "--preprocess",
        "unit",
    )
    sweep += ("--recipes", "int8", "--runs", 3, *ON_IT, "--qnn-soc", "SM8650", "--only", "evaluate,benchmark")
    there = edgewise.json(
        *sweep, "--device", phone.address, "--qnn-shared-buffers", "--qnn-performance", "balanced"
    )
    here = edgewise.json(*sweep, "-o", "here")
    for row, emulated in zip(there["results"], here["results"], strict=True):
        assert row["scores_hash"] == emulated["scores_hash"] and row["metrics"]["top1"] == 0.8
        assert (
            row["tool"] == "qnn-net-run 2.51.0.260929181845"
            and row["runs"] == 3
            and row["latency_ms"]["median"] < 1e5
        )
        first, second = row["profile"]["layers"]
        assert (first["name"], second["name"]) == ("first", "a, b") and second["ms"] == pytest.approx(
            3 * first["ms"]
        )
    assert len(net_run.calls("run")) == 2  # one list for each variant
    assert all("--shared_buffer" in call and "balanced" in call for call in net_run.calls("run"))


@pytest.mark.rigs
def test_a_phone_takes_several_inputs_and_its_faults_are_errors(edgewise, lab):
    shapes = {"a": [1, 4], "b": [1, 4]}
    phone, net_run = phone_with_net_run(lab, shapes, {"out": [1, 4], "out_2": [1, 4]})
    nodes = [helper.make_node("Sub", ["a", "b"], ["out"]), helper.make_node("Mul", ["out", "b"], ["out_2"])]
    model = make_model(
        nodes, [port(name, [1, 4]) for name in shapes], [port(name, [1, 4]) for name in ("out", "out_2")]
    )
    inputs = [np.float32([[1, 2, 3, 4]]), np.float32([[4, 4, 2, 1]])]
    flags = (*ON_IT, "--device", phone.address, "--qnn-soc", "SM8650")
    for actual, expected in zip(edgewise.run(model, inputs, *flags), reference(model, inputs), strict=True):
        assert_close(actual, expected, 1e-2)

    def error(command, *more):
        return edgewise(command, "model.onnx", *more, *flags, status=4).stderr

    net_run.set(step="run", fault="garbled")
    assert "wrote 5 bytes for output 'out'" in error("validate", "--samples", 1)
    net_run.set(step="time", fault="nothing")
    assert "qnn-profile-viewer exited with status 1" in error("bench")
    net_run.set(version="v3.0.0")
    assert "its version is not 2" in error("bench")
    net_run.file.unlink()
    assert "cannot start /data/local/tmp/qnn-net-run" in error("bench")
