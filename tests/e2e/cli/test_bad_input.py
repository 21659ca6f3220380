import io
import os
import pickle
import resource
import zipfile

import numpy as np
import onnx
import pytest
from harness import colour_classifier, make_model, port, snapshot
from onnx import helper

COMMANDS = {
    "sweep": "--data colours --preprocess unit -o out",
    "quantize": "--recipe fp16 -o out.onnx",
    "compile": "-o out.ewp",
    "run": "--output-dir out",
    "eval": "--data colours --preprocess unit",
    "bench": "",
}


def checkpoint():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({"weight": [1.0]}, protocol=2))
    return file.getvalue()


BAD_FILES = {
    "missing": (None, "no such file"),
    "empty": (b"", "empty"),
    "truncated": (colour_classifier().SerializeToString()[:150], "truncated"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n", "lfs"),
    "checkpoint": (checkpoint(), "pytorch"),
    "text": (b"Hello, world\n", "onnx"),
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_model_gets_its_name_a_cause_and_a_remedy(edgewise, colours, command, kind):
    contents, cause = BAD_FILES[kind]
    if contents is not None:
        (edgewise.folder / "net.bin").write_bytes(contents)
    before = snapshot(edgewise.folder)
    line = edgewise.fails(command, "net.bin", *COMMANDS[command].split())
    assert line.startswith("error: net.bin: ") and cause in line.lower() and "; " in line
    assert snapshot(edgewise.folder) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_all_unsupported_operators_are_listed(edgewise, colours, command):
    nodes = [
        helper.make_node("Frobnicate", ["x"], ["a"], domain="com.example"),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Twiddle", ["b"], ["y"], domain="com.example"),
    ]
    model = make_model(nodes, [port("x", [1, 3, 8, 8])], [port("y", [1, 3])])
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    line = edgewise.fails(command, edgewise.save(model), *COMMANDS[command].split(), status=3)
    assert "model.onnx" in line and "Frobnicate" in line and "Twiddle" in line


def test_a_damaged_plan_is_refused(edgewise, classifier):
    edgewise("compile", classifier, "-o", "model.ewp")
    plan = (edgewise.folder / "model.ewp").read_bytes()
    for damaged in (plan[:-1], plan[:40], plan[:100] + bytes([plan[100] ^ 1]) + plan[101:]):
        (edgewise.folder / "bad.ewp").write_bytes(damaged)
        assert edgewise.fails("bench", "bad.ewp").startswith("error: bad.ewp: ")


def test_a_name_cannot_drive_the_terminal(edgewise):
    assert "a\\x1b[2J\\x0ab.onnx" in edgewise.fails("bench", "a\x1b[2J\nb.onnx")


@pytest.mark.parametrize(
    "arguments",
    [
        "compile model.onnx -o model.onnx",
        "compile model.onnx -o new/../model.onnx",
        "compile model.onnx -o link.onnx",
        "compile external.onnx -o weights.bin",
        "compile model.onnx --const image=output_0.npy -o output_0.npy",
        "quantize model.onnx --recipe fp16 -o model.onnx",
        "quantize model.onnx --recipe int8-max --calib colours --preprocess unit -o colours/001.png",
        "quantize model.onnx --recipe int8-max --calib colours --preprocess unit -o colours/labels.txt",
        "run model.onnx --input output_0.npy --output-dir .",
        "sweep model.onnx --data colours --labels results.json --preprocess unit -o .",
        "sweep link.onnx --data colours --preprocess unit -o .",
    ],
)
def test_an_input_is_never_overwritten(edgewise, classifier, colours, arguments):
    folder = edgewise.folder
    (folder / "link.onnx").symlink_to(classifier)
    os.link(classifier, folder / "link.fp16.onnx")
    np.save(folder / "output_0.npy", np.zeros((1, 3, 8, 8), np.float32))
    (folder / "results.json").write_bytes((colours / "labels.txt").read_bytes())
    external = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    onnx.save(colour_classifier(), folder / "external.onnx", **external)
    before = snapshot(folder)
    assert "would overwrite the input" in edgewise.fails(*arguments.split())
    assert snapshot(folder) == before


@pytest.mark.parametrize("command", ["compile", "quantize --recipe fp16"])
def test_a_write_that_fails_keeps_the_old_file(edgewise, classifier, command):
    (edgewise.folder / "old").write_text("kept")
    before = snapshot(edgewise.folder)
    line = edgewise.fails(
        *command.split(),
        classifier,
        "-o",
        "old",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
    )
    assert "old: cannot write" in line
    assert snapshot(edgewise.folder) == before


@pytest.mark.parametrize("output", ["colours", "model.onnx/plan.ewp", "new/"])
def test_an_impossible_output_is_refused(edgewise, classifier, colours, output):
    assert output in edgewise.fails("compile", classifier, "-o", output)
