"""Back ends that a project file makes of commands."""

import json
import shutil
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from harness import REPOSITORY, identity_model
from vendors import STAND_INS, StandIn, phone_with_python, rows_of


def project(edgewise, runner, **more):
    edgewise.save(identity_model(x=[1, 4]))
    document = {
        "models": "model.onnx",
        "recipes": "fp32",
        "backends": "mine",
        "runners": {"mine": runner},
    } | more
    (edgewise.folder / "edgewise.yaml").write_text(json.dumps(document, indent=1))


@pytest.mark.rigs
def test_the_executorch_example_on_a_phone(edgewise, lab, monkeypatch):
    (edgewise.folder / "demo").symlink_to(REPOSITORY / "demo")
    example = shutil.copytree(REPOSITORY / "examples/executorch", edgewise.folder / "examples/executorch")
    shutil.copy(STAND_INS / "to_pte.py", example)
    (lab.folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
    phone = phone_with_python(lab)
    runner = StandIn.install("executor_runner", phone.root / "data/local/tmp/qnn_executor_runner", phone.root)
    rows = rows_of(
        edgewise.json(
            "sweep", example / "edgewise.yaml", "--limit", 200, "--runs", 5, "--only", "evaluate,benchmark"
        )
    )
    ours, theirs = rows["fp32", "cpu"], rows["fp32", "executorch"]
    assert theirs["metrics"]["top1"] == ours["metrics"]["top1"] > 0.8 and theirs["samples"] == 200
    assert theirs["runs"] == 5 and theirs["latency_ms"]["median"] > 0 and theirs["artifact"].endswith(".pte")
    assert len(runner.calls("run")) == 8  # two chunks, five rounds and a profile


def test_one_command_for_each_inference_with_files_that_are_sent(edgewise, cache):
    (edgewise.folder / "copy.sh").write_text('cp in0.bin "results/a b0.bin" && echo "took 250 us"')
    runner = {
        "send": "copy.sh",
        "run": "sh copy.sh {artifact}",
        "input": "in{index}.bin",
        "output": "results/a b{index}.bin",
    }
    project(edgewise, runner | {"latency": "took ([0-9]+) us", "latency-unit": "us"})
    (row,) = edgewise.json("sweep", "--runs", 3)["results"]
    assert row["validation"]["passed"] and row["latency_ms"]["median"] == 0.25 and row["runs"] == 3
    # The other commands know it too.
    assert edgewise.run("model.onnx", [np.float32([[1, 2, 3, 4]])], "--backend", "mine")[0].tolist() == [
        [1, 2, 3, 4]
    ]

    project(edgewise, runner | {"run": "sh -c 'sh copy.sh; echo took 9 us'", "latency": "took ([0-9]+) us"})
    assert "matches more lines" in edgewise("bench", "model.onnx", "--backend", "mine", status=4).stderr

    project(edgewise, runner)
    assert "has no `latency`, so it is not timed" in edgewise("sweep").stdout
    assert "never timed" in edgewise.fails("bench", "model.onnx", "--backend", "mine")


def test_a_change_to_the_build_script_builds_again(edgewise, cache):
    project(
        edgewise,
        {
            "build": ["sh", "-c", "sh '{project}/build.sh' {model} {artifact}"],
            "extension": "blob",
            "run": "true",
        },
    )
    for word in ("one", "one", "two"):
        (edgewise.folder / "build.sh").write_text(
            f'test -s "$1" && echo {word} > "$2" && echo built >> {edgewise.folder}/log'
        )
        edgewise("sweep", "--only", "compile")
        assert (edgewise.folder / "out/model.fp32.mine.blob").read_text() == word + "\n"
    assert (edgewise.folder / "log").read_text().count("built") == 2


def test_a_change_to_the_devices_program_runs_it_again(edgewise, cache, tmp_path_factory):
    program = tmp_path_factory.mktemp("device") / "runner"
    project(edgewise, {"run": str(program), "input": "in.bin", "output": "out.bin"})
    for source, is_right in (("in.bin", True), ("/dev/zero", False)):
        program.write_text(f"#!/bin/sh\nhead -c 16 {source} > out.bin")
        program.chmod(0o755)
        (row,) = edgewise.json("sweep", status=0 if is_right else 1)["results"]
        assert row["validation"]["passed"] == is_right


@pytest.mark.parametrize(
    ("runner", "words"),
    [
        ({"build": "make"}, "run: it is missing"),
        ({"run": "a", "rnu": "b"}, "did you mean 'run'"),
        ({"run": "a {modle}"}, "unknown placeholder {modle}"),
        ({"run": "a > log"}, "no shell runs the command"),
        ({"run": "a 'b"}, "a quote is left open"),
        ({"run": "a", "input": "../x"}, "inside the command's folder"),
        ({"run": "a {list}", "output": "out.raw"}, "needs {sample}"),
        ({"run": "a", "latency": "took [0-9]+"}, "one group"),
        ({"run": "a", "latency-unit": "minutes"}, "s, ms, us or ns"),
        ({"run": "a", "target": "tpu"}, "unknown --target 'tpu'"),
        ({"run": "a", "send": "absent"}, "absent"),
    ],
)
def test_a_template_that_cannot_work_is_refused(edgewise, runner, words):
    project(edgewise, runner)
    assert words in edgewise.fails("sweep")


def test_a_runner_cannot_take_the_name_of_a_back_end(edgewise):
    project(edgewise, {}, runners={"qnn": {"run": "a"}})
    assert "edgewise.yaml: line 6" in edgewise.fails("sweep")


def test_the_schema_knows_runners_and_the_back_ends_keys(edgewise, classifier):
    edgewise("init", classifier)
    schema = json.loads(next(edgewise.folder.glob("*.schema.json")).read_text())
    for example in ("executorch/edgewise.yaml", "nvdla/cifar.yaml"):
        jsonschema.validate(yaml.safe_load((REPOSITORY / "examples" / example).read_text()), schema)
    jsonschema.validate(
        {"models": "m.onnx", "provider-options": {"device_id": 0}, "trtexec-flags": ["fp16"]}, schema
    )
