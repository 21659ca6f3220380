"""The tensorrt back end, against a stand-in for trtexec."""

import json

import numpy as np
import pytest
from harness import assert_close, identity_model, make_model, port, reference
from onnx import helper
from vendors import StandIn, residual_classifier, rows_of, worst_sqnr

ON_IT = ("--backend", "tensorrt")
IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)


@pytest.fixture
def trtexec(edgewise, cache):
    """On this machine."""
    return StandIn.install("trtexec", edgewise.folder / "tools/trtexec", version=[10, 3, 0])


@pytest.mark.rigs
@pytest.mark.parametrize(
    ("version", "precisions"),
    [
        ([8, 6, 1], [[], ["--fp16"], ["--int8"]]),
        ([10, 16, 0], [["--stronglyTyped"]] * 3),
        ([11, 4, 1], [[]] * 3),
    ],
)
def test_a_sweep_builds_times_and_scores_engines_on_a_board(
    edgewise, lab, colours, cache, version, precisions
):
    board = lab.openssh()
    trtexec = StandIn.install("trtexec", board.root / "bin/trtexec", version=version)
    sweep = (
        "sweep",
        edgewise.save(residual_classifier("in:0", "/head/out")),
        "--data",
        colours,
        "--preprocess",
        "unit",
        "--limit",
        3,
    )
    sweep += (
        "--recipes",
        "fp16,int8,w8a16",
        "--runs",
        4,
        "--max-drop",
        100,
        *ON_IT,
        "--trtexec",
        "bin/trtexec",
        "--device",
        board.address,
    )
    rows = edgewise.json(*sweep)["results"]
    assert [call[4:] for call in trtexec.calls("build")] == precisions
    for row in rows[:3]:
        assert row["tool"] == "TensorRT {}.{}.{}".format(*version) and row["threads"] is None
        assert row["loss_split"]["device"]["value"] == 0 and worst_sqnr(row) > 30
        # The copies count in every version.
        assert row["runs"] == 4 and 100 < row["latency_ms"]["median"] < 200 and row["load_ms"] == 12.5
        assert [(layer["name"], layer["ms"]) for layer in row["profile"]["layers"]][1] == (
            '{ForeignNode["a" + b]}',
            0.25,
        )
        engine = (edgewise.folder / row["artifact"]).read_bytes()
        assert (
            engine.startswith(b"engine of")
            and len(engine) == row["artifact_bytes"]
            and row["build_seconds"] > 0
        )
    assert "weights and activations of different widths, which tensorrt does not take" in rows[3]["reason"]

    assert "to do" not in {job["status"] for job in edgewise.json(*sweep, "--keep-timings")["jobs"]}
    assert len(trtexec.calls("build")) == 3
    jobs = edgewise.json(*sweep, "--keep-timings", "--dry-run")["jobs"]
    assert {job["status"] for job in jobs if not job["recipe"] or "w8a16" not in job["recipe"]} == {"cached"}


def test_an_engine_is_built_once_for_a_version_and_its_flags(edgewise, trtexec):
    model, flags = residual_classifier(), (*ON_IT, "--trtexec", "tools/trtexec")
    assert_close(edgewise.run(model, [IMAGE], *flags)[0], reference(model, [IMAGE])[0])
    timed = edgewise.json("bench", "model.onnx", "--runs", 2, "--rounds", 3, "--profile", *flags)
    assert [one["runs"] for one in timed["rounds"]] == [2, 2, 2] and timed["first_run_ms"] is None
    assert len(trtexec.calls("build")) == 1
    trtexec.set(version=[10, 7, 0])
    edgewise("compile", "model.onnx", "-o", "model.engine", *flags)
    assert (edgewise.folder / "model.engine").read_bytes().startswith(b"engine of 100700")


@pytest.mark.slow
def test_each_output_comes_from_its_own_file(edgewise, trtexec):
    inputs = {"a": np.float32([[1, 2]]), "a.b": np.float32([[3, 4, 5]]), "c:0": np.float32([6])}
    model = identity_model(**{name: array.shape for name, array in inputs.items()})
    outputs = edgewise.run(model, inputs, *ON_IT, "--trtexec", trtexec.path)
    assert [array.tolist() for array in outputs] == [array.tolist() for array in inputs.values()]


@pytest.mark.slow
def test_dla_options_pass_through(edgewise, trtexec):
    edgewise("quantize", edgewise.save(residual_classifier()), "--recipe", "fp16", "-o", "fp16.onnx")
    flags = (
        *ON_IT,
        "--trtexec",
        trtexec.path,
        "--trtexec-flag",
        "useDLACore=1",
        "--trtexec-flag=--allowGPUFallback",
        "--runs",
        1,
    )
    document = edgewise.json("bench", "fp16.onnx", *flags)
    assert "run on the GPU" in document["notes"][0] and "with --useDLACore=1" in document["tool"]
    assert trtexec.calls("build")[0][4:] == ["--fp16", "--useDLACore=1", "--allowGPUFallback"]
    assert "--useDLACore=1" in trtexec.calls("time")[0]
    assert "only float16 and int8" in edgewise.fails("bench", "model.onnx", *flags, status=3)
    assert "would change what is run" in edgewise.fails(
        "bench", "fp16.onnx", *flags, "--trtexec-flag", "loadEngine=other"
    )
    assert (
        "Unknown option: --typo"
        in edgewise("bench", "fp16.onnx", *flags, "--trtexec-flag", "typo", status=4).stderr
    )
    assert "would change what is run" in edgewise.fails(
        "bench", "fp16.onnx", *flags, "--trtexec-flag", "inputIOFormats=fp16:chw16"
    )
    assert "invent ranges" in edgewise.fails(
        "bench", "model.onnx", *flags, "--trtexec-flag", "int8", status=3
    )
    assert "other precisions" in edgewise("bench", "model.onnx", *flags, "--trtexec-flag", "fp16").stdout
    np.save(edgewise.folder / "samples.npy", IMAGE)
    edgewise(
        "quantize",
        "model.onnx",
        "--recipe",
        "int8-max",
        "--target",
        "tensorrt",
        "--calib",
        "samples.npy",
        "-o",
        "int8.onnx",
    )
    assert "takes no QuantizeLinear" in edgewise.fails("bench", "int8.onnx", *flags, status=3)
    trtexec.set(version=[11, 1, 0])
    assert "TensorRT 11.1 has no DLA" in edgewise.fails("bench", "fp16.onnx", *flags, status=4)


@pytest.mark.parametrize(
    ("recipe", "target", "version", "words"),
    [
        ("int8-max", "cpu", 10, "it quantizes to uint8"),
        ("w8a16", "qnn", 11, "it quantizes to uint16"),
        ("fp8-max", "tensorrt", 8, "8-bit floats need TensorRT 10"),
    ],
)
def test_a_variant_that_it_cannot_take_gets_a_row_that_says_why(
    edgewise, trtexec, colours, recipe, target, version, words
):
    trtexec.set(version=[version, 6, 0])
    project = {
        "models": "model.onnx",
        "calib": "colours",
        "preprocess": "unit",
        "recipes": recipe,
        "target": target,
    }
    (edgewise.folder / "edgewise.yaml").write_text(
        json.dumps(project | {"backends": "tensorrt", "trtexec": trtexec.path})
    )
    edgewise.save(residual_classifier())
    row = rows_of(edgewise.json("sweep", "--only", "compile"))[recipe, "tensorrt"]
    assert row["status"] == "failed" and words in row["reason"] and len(trtexec.calls("build")) == 1


def test_version_8_would_misread_64_bit_inputs(edgewise, trtexec):
    trtexec.set(version=[8, 6, 1])
    model = make_model(
        [helper.make_node("Neg", ["x"], ["y"])], [port("x", [4], np.int64)], [port("y", [4], np.int64)]
    )
    assert "'x' is int64" in edgewise.fails(
        "bench", edgewise.save(model), *ON_IT, "--trtexec", trtexec.path, status=3
    )


def test_another_gpu_gets_another_engine(edgewise, trtexec, monkeypatch):
    lister = trtexec.file.with_name("nvidia-smi")
    monkeypatch.setenv("PATH", str(lister.parent), prepend=":")
    for gpu, builds in (("T4", 1), ("T4", 1), ("L4", 2)):
        lister.write_text(f"#!/bin/sh\necho GPU 0: {gpu}")
        lister.chmod(0o755)
        edgewise.run(residual_classifier(), [IMAGE], *ON_IT, "--trtexec", trtexec.path)
        assert len(trtexec.calls("build")) == builds
