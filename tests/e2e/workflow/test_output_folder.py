"""A sweep's folder holds no stale file, and loses none of the user's."""

import json
import shutil
import subprocess

import pytest
from harness import colour_classifier, snapshot

pytestmark = pytest.mark.usefixtures("classifier", "colours")

FLAGS = ("--data", "colours", "--preprocess", "unit", "--runs", 1, "--threads", 1)
SWEEP = ("sweep", "model.onnx", *FLAGS, "--recipes", "int8")
PROJECT = "models: {a: model.onnx, b: model.onnx}\ndata: colours\npreprocess: unit\nrecipes: fp32\nruns: 1\n"


def names_in(folder):
    return {str(path.relative_to(folder)) for path in snapshot(folder) if not path.name.startswith(".")}


@pytest.mark.parametrize(
    "mistake",
    [
        ("missing.onnx", *FLAGS),
        ("model.onnx", "--data", "missing", "--preprocess", "unit"),
        ("model.onnx", *FLAGS, "--recipes", "int7"),
        ("model.onnx", *FLAGS, "--max-drop", "much"),
        ("model.onnx", *FLAGS, "--no-such-flag"),
        ("model.onnx", *FLAGS, "--post", "nowhere"),
        ("typo.yaml",),
        ("broken.yaml",),
    ],
)
def test_a_sweep_that_fails_early_leaves_no_earlier_results(edgewise, mistake):
    (edgewise.folder / "typo.yaml").write_text("modles: model.onnx\noutput-dir: there\n")
    (edgewise.folder / "broken.yaml").write_text("models: [model.onnx\noutput-dir: there\n")
    earlier = edgewise.json(*SWEEP, "-o", "there", "--report", "there/summary.md")
    where = () if len(mistake) == 1 else ("-o", "there")
    for _ in range(2):
        cause = edgewise.fails("sweep", *mistake, *where)[7:20]
    for command in (
        ("package", "there", "-o", "app.tgz"),
        ("report", "there"),
        ("compare", "there/results.previous.json", "there"),
    ):
        assert cause in edgewise.fails(*command)
    assert not {"report.html", "summary.md"} & names_in(edgewise.folder / "there")
    assert json.loads((edgewise.folder / "there/results.previous.json").read_text()) == earlier
    edgewise(*SWEEP, "-o", "there")
    edgewise("package", "there", "-o", "app.tgz")


def test_a_dry_run_that_fails_changes_nothing(edgewise):
    edgewise(*SWEEP)
    before = snapshot(edgewise.folder)
    for mistake in (("--recipes", "int7"), ("--no-such-flag",)):
        edgewise.fails(*SWEEP, "--dry-run", *mistake)
    assert snapshot(edgewise.folder) == before


def test_a_part_of_a_project_is_packaged_only_when_asked_for(edgewise):
    (edgewise.folder / "edgewise.yaml").write_text(
        PROJECT + "devices: {one: local, two: {address: local, threads: 1}}\n"
    )
    edgewise("sweep")
    edgewise("sweep", "--only", "a,one")
    package = ("package", "out", "-o", "app.tgz")
    assert "model b" in edgewise.fails(*package) and "device two" in edgewise.fails(*package, "--only", "a")
    assert "no model 'b'" in edgewise.fails(*package, "--only", "a,b")
    assert [
        model["name"] for model in edgewise.json(*package, "--only", "a", "--winner-on", "one")["models"]
    ] == ["a"]
    whole = edgewise.json("package", "out/results.previous.json", "--winner-on", "two", "-o", "app.tgz")
    assert [model["name"] for model in whole["models"]] == ["a", "b"]


@pytest.mark.parametrize(
    "name",
    [
        "model.int8.onnx",
        "model.int8.onnx.data",
        "model.fp32.ewp",
        "report.html",
        "results.json",
        "results.previous.json",
        "logs/model.convert.log",
        "notes.md",
    ],
)
@pytest.mark.parametrize("has_swept", [False, True])
def test_a_file_of_the_users_is_never_replaced(edgewise, name, has_swept):
    command = (*SWEEP, "-o", ".", "--report", "notes.md")
    if has_swept:
        edgewise(*command)
    (file := edgewise.folder / name).parent.mkdir(exist_ok=True)
    file.write_text("mine")
    for flags in (("--dry-run",), ()):
        assert name in edgewise.fails(*command, *flags)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("name", ["a.xlsx", "a.md", "a.txt", "a.csv", "a.xml", "a.prom", "out/report.html"])
def test_a_report_is_replaced_only_while_it_is_as_a_sweep_left_it(edgewise, name):
    command, file = (*SWEEP, "--report", name), edgewise.folder / name
    edgewise(*command)
    edgewise.fails(*command, "--max-drop", "much")
    edgewise(*command)
    file.write_bytes(edited := file.read_bytes().replace(b"e", b"e ", 1) + b"my notes")
    edgewise.fails(*command, "--max-drop", "much")
    assert "has changed" in edgewise.fails(*command)
    shutil.rmtree(edgewise.folder / "out" if name.startswith("a.") else edgewise.folder / "out/logs")
    assert name in edgewise.fails(*command) and file.read_bytes() == edited


def test_a_variant_that_quantize_wrote_is_the_users(edgewise):
    edgewise(
        "quantize",
        "model.onnx",
        "--recipe",
        "int8",
        "--calib",
        "colours",
        "--preprocess",
        "unit",
        "-o",
        "model.int8.onnx",
    )
    before = snapshot(edgewise.folder)
    assert "no sweep wrote" in edgewise.fails(*SWEEP, "-o", ".") and snapshot(edgewise.folder) == before


def test_a_class_list_that_was_found_is_an_input(edgewise, colours):
    (names := colours / "classes.txt").write_text("red\ngreen\nblue\n")
    assert "overwrite the input" in edgewise.fails(*SWEEP, "--report", names)
    assert names.read_text() == "red\ngreen\nblue\n"


def test_stale_files_go_and_the_users_stay(edgewise):
    out = edgewise.folder / "out"
    edgewise(*SWEEP, "--recipes", "fp16", "--external-data", "--report", "out/summary.md")
    (out / "model.fp16.onnx").write_text("edited")
    shutil.copy(out / "model.int8.ewp", out / "kept.ewp")
    edgewise.save(colour_classifier(), "other.onnx")
    document = edgewise.json("sweep", "other.onnx", *FLAGS, "--recipes", "fp32")
    logs = {job["log"].removeprefix("out/") for job in document["jobs"]}
    assert names_in(out) - logs == {
        "other.fp32.onnx",
        "other.fp32.ewp",
        "results.json",
        "results.previous.json",
        "report.html",
        "model.fp16.onnx",
        "kept.ewp",
    }


def test_a_variant_may_be_swept_where_it_lies(edgewise):
    edgewise(*SWEEP)
    edgewise("sweep", "out/model.int8.onnx", *FLAGS)
    assert {name for name in names_in(edgewise.folder / "out") if name.endswith(".onnx")} == {
        "model.int8.onnx",
        "model.int8.original.onnx",
    }


@pytest.mark.slow
def test_start_up_is_linear_in_the_models(edgewise):
    """Checking every output against every input made it quadratic. It counts system calls, not seconds."""

    def file_calls(models):
        names = ", ".join(f"m{index}: model.onnx" for index in range(models))
        (edgewise.folder / "edgewise.yaml").write_text(
            f"models: {{{names}}}\ndata: colours\npreprocess: unit\n"
        )
        trace = ["strace", "--follow-forks", "--trace=%file", "--output=calls"]
        subprocess.run([*trace, *edgewise.command("sweep", "--dry-run")], cwd=edgewise.folder, check=True)
        return (edgewise.folder / "calls").read_text().count("(")

    assert file_calls(16) < 4.5 * file_calls(4)
