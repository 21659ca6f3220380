"""A sweep's steps: what is cached, their logs, and their failures."""

import json
import os
import random
import resource
import shutil
import subprocess
import time

import onnx
import pytest
from device_work import DEMO, FASHION, scores, started
from harness import snapshot, wait_for
from PIL import Image

pytestmark = pytest.mark.usefixtures("cache", "classifier", "colours")

SWEEP = ("sweep", "model.onnx", "--data", "colours", "--preprocess", "unit", "--runs", 1, "--threads", 1)
LONGER = (
    "sweep",
    DEMO,
    "--data",
    FASHION,
    "--preprocess",
    "unit",
    "--limit",
    1500,
    "--calib-samples",
    32,
    "--runs",
    20,
)
LONGER += ("--max-drop", 100)


def work_of(document, status="done"):
    """But for the timings."""
    return sorted(
        {
            (job["stage"], job["recipe"] or "")
            for job in document["jobs"]
            if job["status"] == status and job["stage"] != "benchmark"
        }
    )


def stages_of(recipe):
    return [(stage, recipe) for stage in ("compile", "evaluate", "quantize", "validate")]


def test_a_second_sweep_only_times(edgewise):
    first, second = edgewise.json(*SWEEP), edgewise.json(*SWEEP, "-o", "other")
    assert set(stages_of("int8-max")) < set(work_of(first)) and work_of(second) == []
    assert {job["status"] for job in second["jobs"] if job["stage"] == "benchmark"} == {"done"}
    for before, after in zip(first["results"], second["results"], strict=True):
        for key in (
            "metrics",
            "intervals",
            "change",
            "classes",
            "validation",
            "layer_errors",
            "quantized",
            "sha256",
            "notes",
        ):
            assert before[key] == after[key]
        for key in ("model", "artifact"):
            assert (edgewise.folder / before[key]).read_bytes() == (edgewise.folder / after[key]).read_bytes()
    kept = edgewise.json(*SWEEP, "--keep-timings")
    assert {job["status"] for job in kept["jobs"]} == {"cached"}
    assert kept["results"][0]["latency_ms"] == second["results"][0]["latency_ms"]
    assert kept["results"][0]["timing_kept"] and not second["results"][0]["timing_kept"]
    assert json.loads((edgewise.folder / "out/results.previous.json").read_text()) == first
    assert {job["status"] for job in edgewise.json(*SWEEP, "--fresh")["jobs"]} == {"done"}


def test_adding_a_recipe_does_only_its_work(edgewise):
    edgewise(*LONGER, "--recipes", "fp16,int8-max")
    more = (*LONGER, "--recipes", "fp16,int8-max,int8-mse-asym", "--keep-timings")
    before = snapshot(edgewise.folder)
    dry = edgewise.json(*more, "--dry-run")
    assert snapshot(edgewise.folder) == before
    document = edgewise.json(*more)
    assert work_of(document) == work_of(dry, "pending") == stages_of("int8-mse-asym")
    assert {job["recipe"] for job in document["jobs"] if job["status"] == "done"} == {"int8-mse-asym"}
    assert "cached, and 0 to do" in edgewise(*more, "--dry-run").stdout
    fresh = edgewise.json(*more, "--fresh")
    assert [row["sha256"] for row in fresh["results"]] == [row["sha256"] for row in document["results"]]


def touch_all(folder):
    for file in folder.rglob("*.png"):
        os.utime(file, (1, 1))


def repaint_one(folder):
    Image.new("RGB", (8, 8), "white").save(folder / "colours/029.png")


def relabel_one(folder):
    file = folder / "colours/labels.txt"
    file.write_text(file.read_text().replace("029.png 2", "029.png 1"))


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        (touch_all, set()),
        (("--max-drop", 5, "--percentile", 90, "--block", 16, "--thumbnails", 1), set()),
        (relabel_one, {"evaluate"}),
        (("--class-order", "1,0,2", "--no-diagnosis", "--expect", 0), {"evaluate"}),
        (("--min-cosine", 0.5), {"validate"}),
        (("--isa", "scalar"), {"validate", "evaluate"}),
        (repaint_one, {"calibrate", "quantize", "compile", "validate", "evaluate"}),
        (("--mean", 0.5), {"calibrate", "quantize", "compile", "validate", "evaluate"}),
        (
            ("--per-tensor",),
            {"quantize", "compile", "validate"},
        ),  # the plan is the same: all scales were equal
        (("--shape", "2x3x8x8"), {"convert", "calibrate", "quantize", "compile", "validate", "evaluate"}),
    ],
)
def test_a_change_redoes_what_depends_on_it(edgewise, change, redone):
    sweep = (*SWEEP, "--recipes", "int8-max")
    edgewise(*sweep)
    flags = (change(edgewise.folder) or ()) if callable(change) else change
    document = edgewise.json(*sweep, *flags)
    assert {stage for stage, _ in work_of(document)} == redone
    assert scores(document) == scores(edgewise.json(*sweep, *flags, "--fresh"))


def test_the_key_holds_the_programs_version(edgewise):
    document = edgewise.json(*SWEEP, "--recipes", "fp32")
    for job in document["jobs"]:
        assert f"edgewise: {document['version']}, build " in (edgewise.folder / job["log"]).read_text()


def test_logs_are_kept_and_streamed(edgewise):
    (edgewise.folder / "out/model.fp16.ewp").mkdir(parents=True)
    done = edgewise(*SWEEP, "-v", "--json", status=2)
    jobs = json.loads(done.stdout)["jobs"]
    assert len({job["log"] for job in jobs}) == len(jobs)
    endings = {
        "done": "done in",
        "failed": "failed: out/model.fp16.ewp",
        "skipped": "skipped, since",
        "cached": "taken from",
    }
    for job in jobs:
        last = (edgewise.folder / job["log"]).read_text().splitlines()[-1].split(" ", 1)[1]
        assert last.startswith(endings[job["status"]]) and f"{job['stage']}] {last}" in done.stderr
    assert {job["status"] for job in jobs} >= {"done", "failed", "skipped"}
    edgewise(*SWEEP, "-o", "other")
    assert "top1: 0.8\n" in (edgewise.folder / "other/logs/model.fp32.local.cpu.evaluate.log").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_cache_is_made_again(edgewise, cache, seed):
    expected, dice = edgewise.json(*SWEEP), random.Random(seed)
    shutil.rmtree(edgewise.folder / "out")
    files = sorted((cache / "steps").iterdir())
    for file in dice.sample(files, len(files) // 2):
        old = file.read_bytes()
        file.write_bytes(dice.choice([b"", old[:-1], old[:-1] + bytes([old[-1] ^ 1]), files[0].read_bytes()]))
    document = edgewise.json(*SWEEP)
    assert scores(document) == scores(expected) and work_of(document)
    assert work_of(edgewise.json(*SWEEP)) == []


def test_an_edited_variant_is_put_back(edgewise):
    edgewise(*SWEEP)
    file = edgewise.folder / "out/model.int8.ewp"
    right = file.read_bytes()
    shutil.copy(edgewise.folder / "out/model.fp32.ewp", file)
    assert work_of(edgewise.json(*SWEEP)) == [] and file.read_bytes() == right


def test_the_cache_has_a_cap_and_can_be_cleared(edgewise, cache, monkeypatch):
    def held():
        return sum(kind["bytes"] for kind in edgewise.json("cache")["kinds"] if kind["name"] == "steps")

    expected = scores(edgewise.json(*SWEEP))
    limit = held() // 2
    monkeypatch.setenv("EDGEWISE_CACHE_LIMIT", str(limit))
    assert scores(edgewise.json(*SWEEP, "--fresh")) == expected and 0 < held() <= limit
    mine = cache / "downloads/holiday.jpg"
    mine.parent.mkdir()
    mine.write_text("not ours")
    assert "Removed" in edgewise("cache", "--clear").stdout and list(snapshot(cache)) == [mine]
    monkeypatch.setenv("EDGEWISE_CACHE_LIMIT", "much")
    assert "EDGEWISE_CACHE_LIMIT" in edgewise.fails(*SWEEP)


def test_a_cache_that_cannot_be_written_costs_only_the_keeping(edgewise, cache):
    cache.write_text("a file in its way")
    done = edgewise(*SWEEP, "--json")
    assert done.stderr.count("not being cached") == 1
    assert {row["status"] for row in json.loads(done.stdout)["results"]} == {"ok"}


@pytest.mark.parametrize("most_bytes", [100, 3000, 20_000])
def test_writes_that_fail_lose_and_spoil_nothing(edgewise, most_bytes):
    expected = edgewise.json(*SWEEP)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))  # noqa: E731
    assert "cannot write" in edgewise(*SWEEP, "--fresh", status=2, preexec_fn=limit).stderr
    assert expected in [json.loads(file.read_text()) for file in edgewise.folder.glob("out/results*.json")]
    assert not list(edgewise.folder.rglob("*.partial")) and scores(edgewise.json(*SWEEP)) == scores(expected)


@pytest.mark.slow
def test_a_sweep_killed_at_20_moments_ends_with_the_same_figures(edgewise, cache):
    """Each moment is on a cold cache: so many lines into the log, and a little more."""
    done = edgewise(*LONGER, "-v", "--json", "-o", "calm")
    expected, lines, dice = json.loads(done.stdout), done.stderr.count("\n["), random.Random(0)
    for moment in range(20):
        shutil.rmtree(cache)
        shutil.rmtree(edgewise.folder / "out", ignore_errors=True)
        with started(edgewise, *LONGER, "-v") as sweep:
            for _ in range(lines * moment // 20 + dice.randrange(lines // 25)):
                sweep.stderr.readline()
            time.sleep(dice.random() / 100)
        if (edgewise.folder / "out/results.json").exists():
            edgewise("report")
        document = edgewise.json(*LONGER)
        for key in ("metrics", "scores_hash", "change", "artifact_sha256"):
            assert [row[key] for row in document["results"]] == [row[key] for row in expected["results"]]
        assert moment < 10 or work_of(document, "cached")
        assert not list((edgewise.folder / "out").rglob("*.partial"))


@pytest.mark.parametrize("folders", [("a", "b", "c"), ("a", "a")])
def test_sweeps_share_a_cache_even_while_it_is_cleared(edgewise, folders):
    sweeps = [
        subprocess.Popen(
            edgewise.command(*SWEEP, "-o", folder, "--json"), cwd=edgewise.folder, stdout=subprocess.PIPE
        )
        for folder in folders
    ]
    for _ in range(5):
        edgewise("cache", "--clear")
    documents = [json.loads(sweep.communicate()[0]) for sweep in sweeps]
    assert [scores(document) for document in documents] == len(folders) * [
        scores(edgewise.json(*SWEEP, "--fresh"))
    ]


def test_other_work_waits_for_a_timing_and_a_timing_for_it(edgewise):
    with started(edgewise, "bench", "model.onnx", "--duration", 3600) as timing:
        wait_for(
            lambda: (
                subprocess.run(
                    edgewise.command("bench", "model.onnx", "--runs", 1, "--lock-wait", 0),
                    cwd=edgewise.folder,
                    capture_output=True,
                ).returncode
                == 4
            )
        )
        with started(edgewise, *SWEEP) as sweep:
            assert (
                f"(process {timing.pid}," in sweep.stderr.readline()
                and not (edgewise.folder / "out").exists()
            )
            timing.kill()
            assert sweep.wait(120) == 0
    train = FASHION.replace("t10k", "train")
    with started(
        edgewise,
        "sweep",
        DEMO,
        "--data",
        train,
        "--preprocess",
        "unit",
        "--isa",
        "scalar",
        "--recipes",
        "fp32",
        "-v",
    ) as sweep:
        next(line for line in sweep.stderr if "evaluate] key" in line)
        assert f"(process {sweep.pid}," in edgewise.fails("bench", "model.onnx", "--lock-wait", 0, status=4)


def test_stages_that_are_left_out_still_show_what_is_cached(edgewise):
    junit = ("--report", "junit.xml")
    assert edgewise.json(*SWEEP, "--only", "compile", *junit)["recommended"] is None
    assert "<failure" not in (edgewise.folder / "junit.xml").read_text()
    whole = edgewise.json(*SWEEP)
    for _ in range(2):
        part = edgewise.json(*SWEEP, "--only", "benchmark")
    assert scores(part) == scores(whole) and part["recommended"] and part["filtered"]
    assert json.loads((edgewise.folder / "out/results.previous.json").read_text()) == whole


def test_a_sweep_that_stops_early_leaves_no_passing_junit(edgewise, classifier):
    edgewise(*SWEEP, "--report", "junit.xml")
    classifier.write_text("no model")
    assert (
        edgewise.fails(*SWEEP, "--report", "junit.xml")[7:20] in (edgewise.folder / "junit.xml").read_text()
    )


def test_no_report_replaces_the_names_of_the_classes(edgewise):
    (edgewise.folder / "names.txt").write_text("red\ngreen\nblue\n")
    assert "overwrite" in edgewise.fails(*SWEEP, "--classes", "names.txt", "--report", "names.txt")


def test_skipped_samples_are_named_where_they_are_now(edgewise, colours):
    (colours / "005.png").write_bytes(b"")
    edgewise(*SWEEP)
    assert work_of(edgewise.json(*SWEEP)) == []
    colours.rename(edgewise.folder / "moved")
    document = edgewise.json(*("moved" if word == "colours" else word for word in SWEEP))
    assert document["results"][0]["skipped_samples"][0].startswith("moved/005.png")


@pytest.mark.parametrize("recipe", ["int8", "auto"])
def test_a_sweep_reuses_what_quantize_made(edgewise, recipe):
    samples = ["--data" if recipe == "auto" else "--calib", "colours", "--preprocess", "unit"]
    edgewise("quantize", "model.onnx", "--recipe", recipe, *samples, "-o", "made.onnx")
    jobs = edgewise.json("sweep", "model.onnx", "--recipes", recipe, *samples, "--only", "quantize")["jobs"]
    assert [job["status"] for job in jobs if job["recipe"] == recipe] == ["cached"]
    assert (edgewise.folder / f"out/model.{recipe}.onnx").read_bytes() == (
        edgewise.folder / "made.onnx"
    ).read_bytes()


@pytest.mark.parametrize("order", [(False, True), (True, False)])
def test_a_fixed_batch_and_a_dynamic_one_are_cached_apart(edgewise, order):
    model = onnx.load(edgewise.folder / "model.onnx")
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, edgewise.folder / "dynamic.onnx")
    for is_fixed in order:
        shape = ["--shape", "1x3x8x8"] if is_fixed else []
        edgewise("quantize", "dynamic.onnx", "--recipe", "fp16", *shape, "-o", "made.onnx")
        batch = onnx.load(edgewise.folder / "made.onnx").graph.input[0].type.tensor_type.shape.dim[0]
        assert batch.HasField("dim_value") == is_fixed
