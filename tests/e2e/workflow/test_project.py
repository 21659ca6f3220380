"""Project files: `init`, keys and flags, mistakes, and the schema."""

import hashlib
import json

import jsonschema
import pytest
import yaml
from harness import REPOSITORY, colour_classifier, make_model, port
from onnx import helper

PROJECT = """\
format: 1
models:
  net: model.onnx
data: colours
preprocess: unit
recipes: [fp16]
runs: 1
"""


@pytest.fixture
def write(edgewise, classifier, colours):
    def write(text=PROJECT, name="edgewise.yaml"):
        path = edgewise.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


def planned(edgewise, *arguments, stage="evaluate"):
    jobs = edgewise.json("sweep", *arguments, "--dry-run")["jobs"]
    return [(job["model_name"], job["recipe"], job["device"]) for job in jobs if job["stage"] == stage]


def test_init_writes_a_project_that_runs_and_meets_its_schema(edgewise, classifier, colours):
    flags = ("--data", "colours", "--preprocess", "unit", "-o", "team/project.yaml")
    files = edgewise.json("init", "model.onnx", *flags)["files"]
    text, schema = ((edgewise.folder / file).read_text() for file in files)
    assert json.loads(schema) == json.loads(edgewise("init", "--schema").stdout)
    jsonschema.Draft7Validator.check_schema(json.loads(schema))
    jsonschema.validate(yaml.safe_load(text), json.loads(schema))
    document = edgewise.json("sweep", "team/project.yaml", "--runs", 1)
    assert document["file"] == "team/out/results.json" and document["results"][0]["metrics"]["top1"] == 0.8
    assert document["sha256"] == hashlib.sha256(classifier.read_bytes()).hexdigest()
    assert "exists already" in edgewise.fails("init", "model.onnx", *flags)


def test_every_key_that_init_leaves_in_a_comment_is_right(edgewise, classifier, colours):
    edgewise("init", "model.onnx")
    assert planned(edgewise, stage="benchmark") == [("model", "fp32", "local"), ("model", "fp16", "local")]
    file = edgewise.folder / "edgewise.yaml"
    lines = [
        line.replace("# ", "", 1)
        if line.strip().startswith("#") and ": " in line.split("  # ")[-1] + line[:22]
        else line
        for line in file.read_text().splitlines()[3:]
        if "decoder" not in line
    ]
    text = "\n".join(lines).replace("val/", "colours").replace("train/", "colours")
    assert {"limit", "calib", "reports", "max-memory"} <= set(yaml.safe_load(text))
    jsonschema.validate(yaml.safe_load(text), json.loads(edgewise("init", "--schema").stdout))
    file.write_text(text)
    assert {device for _, _, device in planned(edgewise)} == {"local", "pi", "phone"}


def test_init_quotes_odd_names(edgewise):
    name = 'in: "put"\nmodels: #'
    model = make_model(
        [helper.make_node("Relu", [name], ["null"])], [port(name, ["N", "H"])], [port("null", ["N", "H"])]
    )
    edgewise("init", edgewise.save(model, "a: b #.onnx").name)
    assert yaml.safe_load((edgewise.folder / "edgewise.yaml").read_text())["models"] == {
        "a: b #": {"path": "a: b #.onnx"}
    }


@pytest.mark.parametrize("example", ["classifier-over-ssh.yaml", "detector-over-adb.yaml"])
def test_the_schema_takes_the_examples_and_refuses_mistakes(edgewise, example):
    validator = jsonschema.Draft7Validator(json.loads(edgewise("init", "--schema").stdout))
    project = yaml.safe_load((REPOSITORY / "examples" / example).read_text())
    validator.validate(project)
    for mistake in (
        {"recipe": "int8"},
        {"recipes": ["int9"]},
        {"limit": 0},
        {"post": "http://x"},
        {"models": {"a": {}}},
    ):
        assert not validator.is_valid(project | mistake)


def test_a_project_gives_what_its_flags_give(edgewise, write):
    flags = (
        "--data",
        "colours",
        "--preprocess",
        "unit",
        "--recipes",
        "fp16",
        "--runs",
        1,
        "--bgr",
        "--mean",
        "0.1,0.2,0.3",
    )
    by_flags = edgewise.json("sweep", "model.onnx", *flags, "--no-diagnosis", status=1)  # at chance
    text = PROJECT.replace(": model", ": ../model").replace(": colours", ": ../colours")
    by_file = edgewise.json(
        "sweep", write(text + "bgr: yes\nmean: [0.1, 0.2, 0.3]\nno-diagnosis: true\n", "team/a.yml"), status=1
    )
    assert by_file["preprocess"] == by_flags["preprocess"] and by_file["preprocess"]["bgr"]
    assert [row["scores_hash"] for row in by_file["results"]] == [
        row["scores_hash"] for row in by_flags["results"]
    ]


def test_flags_win_over_devices_and_those_over_models_and_the_top(edgewise, write):
    write(
        """
models:
  a: &a {path: model.onnx, threads: 2, max-drop: 7, shapes: {image: [2, 3, 8, 8]}}
  b: {<<: *a, recipes: fp32, keep: 50%, max-drop: null}
  c: model.onnx
devices:
  plain: local
  three: {address: local, threads: 3}
"""
        + PROJECT.split("onnx\n")[1]
        + "threads: 1\nmax-drop: 3\n"
    )
    document = edgewise.json("sweep")
    threads = {(row["model_name"], row["device"]): row["threads"] for row in document["results"]}
    assert threads == {("a", "plain"): 2, ("b", "plain"): 2, ("c", "plain"): 1} | {
        (name, "three"): 3 for name in "abc"
    }
    assert [model["max_drop"] for model in document["models"]] == [7, 40, 3] and "recommended" not in document
    assert len(document["results"]) == 2 * (2 + 1 + 2)
    document = edgewise.json(
        "sweep", "--threads", 4, "--max-drop", 2, "--device", "three", "--recipes", "fp32"
    )
    assert [(row["device"], row["threads"]) for row in document["results"]] == 3 * [("three", 4)]
    assert [model["max_drop"] for model in document["models"]] == [2, 2, 2]
    assert edgewise.json("bench", "model.onnx", "--device", "plain", "--runs", 1)["device"] == "plain"


def test_a_filter_picks_models_devices_and_stages(edgewise, write, cache):
    write(
        PROJECT.replace("  net:", "  net2: model.onnx\n  send: model.onnx\n  net:")
        + "devices: {a: local, b: local}\n"
    )
    assert {(model, device) for model, _, device in planned(edgewise, "--only", "net*,b")} == {
        ("net", "b"),
        ("net2", "b"),
    }
    assert "did you mean 'net2'" in edgewise.fails("sweep", "--only", "nett2")
    assert "model:send, stage:send" in edgewise.fails("sweep", "--only", "send")
    document = edgewise.json("sweep", "--only", "model:send,compile")
    assert {job["stage"] for job in document["jobs"]} == {"convert", "calibrate", "quantize", "compile"}
    assert (edgewise.folder / "out/send.fp16.ewp").exists() and document["recommended"] is None
    rows = edgewise.json("sweep", "--only", "net,a,benchmark")["results"]
    assert [("latency_ms" in row, "metrics" in row, row["status"]) for row in rows] == 2 * [
        (True, False, "ok")
    ]


@pytest.mark.parametrize(
    ("budget", "missed", "word"),
    [
        ("max-latency: 1e-9", "latency", "too slow"),
        ("max-memory: 1kB", "memory", "over memory"),
        ("max-size: 10", "size", "too large"),
        ("min-sqnr: 299", "validation", "invalid"),
    ],
)
def test_each_budget_can_be_missed(edgewise, write, budget, missed, word):
    edgewise.save(colour_classifier(mixing=[[1.1, 0.3, 0.1], [0.1, 1.3, 0.3], [0.3, 0.1, 1.7]]))
    write(PROJECT + "max-latency: 1000 ms\nmax-memory: 10GB\nmax-size: 1MB\nmin-sqnr: 20\n")
    assert all(row["within_budget"] for row in edgewise.json("sweep")["results"])
    write(PROJECT + budget + "\n")
    done = edgewise("sweep", status=1)
    rows = json.loads((edgewise.folder / "out/results.json").read_text())["results"]
    assert rows[1]["budgets_missed"] == [missed] and word in done.stdout
    advice = done.stdout[done.stdout.index("\nNo variant is known") :]
    assert (f"To meet --max-{missed}" in advice) == (missed != "validation")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("recipes", "recipe", "line 6, column 1: unknown key 'recipe'; did you mean 'recipes'?"),
        ("runs", "max_drop", "line 7, column 1: unknown key 'max_drop'; did you mean 'max-drop'?"),
        ("data", "calibration", "did you mean 'calib'?"),
        ("runs", "backend", "did you mean 'backends'?"),
        ("runs", "post", "it can only be a flag"),
        ("runs", "sha256", "it belongs under a model"),
        (" model.onnx", " {paht: model.onnx}", "line 3, column 9: unknown key 'paht'; did you mean 'path'?"),
        (" model.onnx", " {path: model.onnx, output-dir: x}", "it belongs at the top"),
        (" model.onnx", " {path: model.onnx, sha256: abc}", "line 3, column 35: 'abc' is not a SHA-256"),
        (
            " model.onnx",
            f" {{path: model.onnx, sha256: {64 * 'a'}}}",
            "line 3, column 3: model.onnx: it has the SHA-256",
        ),
        (
            " model.onnx",
            " {path: model.onnx, shapes: {x: 1x3}}",
            "line 3, column 27: --shape: the model has no input 'x'",
        ),
        ("model.onnx", "gone.onnx", "line 3, column 3: gone.onnx: no such file"),
        ("net", "../net", "line 3, column 3: '../net' cannot be a model's name"),
        ("[fp16]", "[fp16, in8]", "line 6, column 17: recipes: unknown value 'in8'; did you mean 'int8'?"),
        (
            "unit",
            "imagnet",
            "line 5, column 13: preprocess: unknown value 'imagnet'; did you mean 'imagenet'?",
        ),
        ("colours", "colors", "line 4, column 1: colors: no such file or folder"),
        ("colours", "[a, b]", "line 4, column 7: 'data' takes one value"),
        ("runs: 1", "runs: none", "line 7, column 1: runs: expected a whole number"),
        ("runs: 1", "bgr: perhaps", "line 7, column 6: 'bgr' takes true or false"),
        ("runs: 1", "block: 48", "line 7, column 1: --block must be"),
        ("runs: 1", "max-size: big", "line 7, column 1: max-size: expected a size"),
        ("runs: 1", "reports: a.doc", "line 7, column 1: a.doc: the format is not known"),
        ("runs: 1", "out: there", "did you mean 'output-dir'?"),
        ("runs: 1", "cores: 999", "line 7, column 1: device 'local': it has no core 999"),
        ("runs: 1", "label-offset: 5", "line 7, column 1: colours/000.png"),
        ("runs: 1", "output-dir: o\nreports: o/a.pdf", "line 8, column 1"),
        (
            "runs: 1",
            "share-data: on\ndevices: {local: {threads: 1}}",
            "line 8, column 19: devices that share",
        ),
        ("runs: 1", "data: colours", "line 7, column 1: 'data' is given twice"),
        ("runs: 1", "devices: {pi: pi@board}", "line 7, column 11: 'pi@board' is not an address"),
        ("runs: 1", "devices: [nowhere]", "line 7, column 11: unknown device 'nowhere'"),
        ("runs: 1", "devices: {a: 'ssh://pi:secret@x'}", "must not hold a password"),
        (
            "runs: 1",
            "devices: {a: {address: local, step-limit: x}}",
            "line 7, column 31: step-limit: expected seconds",
        ),
        ("format: 1", "format: 2\nnew-key: 1", "line 1, column 9: this version reads format 1, not '2'"),
        ("  net", "\tnet", "line 3, column"),
        ("  net: model.onnx\n", "", "the project has no models"),
    ],
)
def test_a_mistake_gets_its_place_before_any_work(edgewise, write, old, new, words):
    error = edgewise.fails("sweep", write(PROJECT.replace(old, new, 1)))
    assert error.startswith("error: edgewise.yaml: line ") and words in error and "secret" not in error
    assert not (edgewise.folder / "out").exists()


def test_a_mistake_in_the_last_model_stops_the_first(edgewise, write):
    write(PROJECT.replace("onnx\n", "onnx\n  other: {path: model.onnx, label-offset: 5}\n"))
    assert "(model 'other')" in edgewise.fails("sweep") and not (edgewise.folder / "out").exists()


@pytest.mark.parametrize(
    "saved",
    [
        PROJECT.replace("\n", "\r\n").encode("utf-8-sig"),
        PROJECT.encode("utf-16"),
        f"---\n# caf\xe9\n{PROJECT}calib:\n...\n".encode("cp1252"),
        json.dumps(yaml.safe_load(PROJECT), indent="\t").encode(),
        PROJECT.replace("[fp16]", "fp32, fp16")
        .replace(": model.onnx", ":\n    path: './model.onnx'  ")
        .encode(),
    ],
    ids=["notepad", "utf-16", "windows-1252", "json", "spelled otherwise"],
)
def test_a_file_as_people_save_it(edgewise, write, saved):
    assert planned(edgewise, write(saved)) == [("net", "fp32", "local"), ("net", "fp16", "local")]


def test_a_model_that_cannot_run_fails_its_own_rows_alone(edgewise, write):
    odd = make_model(
        [helper.make_node("NonZero", ["x"], ["y"])], [port("x", [3])], [port("y", [1, None], "int64")]
    )
    edgewise.save(odd, "odd.onnx")
    write(PROJECT.replace("  net", "  odd: odd.onnx\n  net"))
    document = edgewise.json("sweep", status=3)
    assert [row["status"] for row in document["results"]] == ["failed", "failed", "ok", "ok"]
    assert "NonZero" in document["results"][1]["reason"] and document["complete"]
