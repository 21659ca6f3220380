"""Whatever befalls a vendor's tool becomes a failed row with its log, and never a number."""

import json
import signal
from pathlib import Path

import pytest
from device_work import started
from harness import wait_for
from vendors import STAND_INS, StandIn, residual_classifier

STEP_LIMIT = ("--step-limit", 3)


class Vendors:
    """A project with the tools of one back end on a board."""

    def __init__(self, edgewise, backend, folder, address):
        self.edgewise, self.backend = edgewise, backend
        edgewise.save(residual_classifier())
        project = {
            "models": "model.onnx",
            "data": "colours",
            "preprocess": "unit",
            "limit": 2,
            "runs": 1,
            "recipes": "fp32",
        }
        project |= {"backends": backend, "devices": address, "no-diagnosis": True}
        if backend == "tensorrt":
            self.builder = self.runner = StandIn.install("trtexec", folder / "trtexec", version=[10, 3, 0])
            project["trtexec"] = self.runner.path
        elif backend == "nvdla":
            self.builder = StandIn.install("nvdla_compiler", edgewise.folder / "nvdla_compiler")
            self.runner = StandIn.install("nvdla_runtime", folder / "nvdla_runtime")
            project |= {"nvdla-compiler": self.builder.path, "nvdla-runtime": self.runner.path}
        else:
            self.runner = StandIn.install("executor_runner", folder / "runner")
            run = self.runner.path + " --model_path {artifact} --input_list_path {list}"
            run += " --output_folder_path ."
            project["runners"] = {
                backend: {
                    "build": f"python3 {STAND_INS}/to_pte.py {{model}} {{artifact}}",
                    "run": run,
                    "latency": "avg (.*) ms",
                }
            }
        (edgewise.folder / "edgewise.yaml").write_text(json.dumps(project))

    def failed_row(self, stage, *flags):
        document = self.edgewise.json("sweep", "--only", stage, *flags, status=4)
        (row,) = document["results"]
        assert row["status"] == "failed" and document["recommended"] is None
        assert not {"metrics", "latency_ms"} & set(row)
        if "tool_log" in row:
            (job,) = (job for job in document["jobs"] if job["status"] == "failed")
            assert row["tool_log"].splitlines()[-1] in (self.edgewise.folder / job["log"]).read_text()
        return row


@pytest.fixture
def on_a_board(edgewise, lab, colours, cache):
    board = lab.openssh()
    return lambda backend: Vendors(edgewise, backend, board.root, board.address)


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.rigs
@pytest.mark.parametrize(
    ("backend", "step", "fault", "stage", "words"),
    [
        ("tensorrt", "build", "nothing", "compile", "trtexec: the command left no file model.engine"),
        ("tensorrt", "build", "garbled", "evaluate", "[E] Engine deserialization failed"),
        ("tensorrt", "run", "stale", "evaluate", "the command left no file scores.output.*.raw"),
        ("tensorrt", "run", "garbled", "evaluate", "the command wrote 3 bytes for output 'scores'"),
        ("tensorrt", "run", "crash", "evaluate", "trtexec was ended by signal 6"),
        ("tensorrt", "time", "garbled", "benchmark", "its file of times is garbled"),
        ("tensorrt", "profile", "garbled", "benchmark", "its profile is garbled"),
        ("nvdla", "build", "nothing", "compile", "the command left no file default.nvdla"),
        ("nvdla", "build", "garbled", "compile", "what it wrote is no loadable"),
        ("nvdla", "run", "stale", "evaluate", "the command left no file output.dimg"),
        ("nvdla", "run", "garbled", "benchmark", "its output.dimg is garbled"),
        ("mine", "run", "nothing", "benchmark", "`run` of mine: the command left no file output_3_0.raw"),
        ("mine", "run", "garbled", "benchmark", "the command wrote 3 bytes for output 'scores'"),
    ],
)
def test_a_fault_is_a_failed_row_with_the_log(on_a_board, backend, step, fault, stage, words):
    vendors = on_a_board(backend)
    (vendors.builder if step == "build" else vendors.runner).set(step=step, fault=fault)
    row = vendors.failed_row(stage)
    assert words in row["reason"] and row["tool_log"]


@pytest.mark.rigs
def test_a_hang_is_ended_with_all_that_it_started(on_a_board):
    vendors = on_a_board("mine")
    vendors.runner.set(step="run", fault="hang")
    row = vendors.failed_row("evaluate", *STEP_LIMIT)
    assert "`run` of mine had not finished after 3 s" in row["reason"]
    wait_for(lambda: has_ended(vendors.runner.beside(".child").read_text()))


@pytest.mark.rigs
@pytest.mark.parametrize(
    ("backend", "tool"),
    [("tensorrt", "runner"), ("nvdla", "runner"), ("nvdla", "builder"), ("mine", "runner")],
)
def test_a_missing_tool_is_a_failed_row(on_a_board, backend, tool):
    vendors = on_a_board(backend)
    getattr(vendors, tool).file.write_text("#!/no/such/interpreter")
    row = vendors.failed_row("evaluate")
    assert f"cannot start {getattr(vendors, tool).path}: No such file" in row["reason"]


@pytest.fixture
def here(edgewise, colours, cache):
    return Vendors(edgewise, "tensorrt", edgewise.folder, "local")


def test_an_unknown_version_fails_its_own_rows_alone(edgewise, here):
    here.runner.set(version=[12, 0, 0])
    ours, theirs = edgewise.json("sweep", "--backend", "cpu,tensorrt", status=4)["results"]
    assert ours["status"] == "ok" and "do not know the flags of TensorRT 12.0" in theirs["reason"]
    assert "[TensorRT v120000]" in theirs["tool_log"]


def test_an_earlier_engine_does_not_outlive_a_failed_build(edgewise, here):
    engine = edgewise.folder / edgewise.json("sweep", "--only", "compile")["results"][0]["artifact"]
    assert engine.exists()
    here.runner.set(step="build", fault="stale")
    assert "artifact" not in here.failed_row("compile", "--fresh") and not engine.exists()


def test_an_engine_stays_where_no_build_was_tried(edgewise, here):
    engine = edgewise.folder / edgewise.json("sweep", "--only", "compile")["results"][0]["artifact"]
    here.runner.file.write_text("")
    assert here.failed_row("compile") and engine.exists()


def test_a_status_of_0_is_not_enough(edgewise, here):
    here.runner.file.write_text(
        "#!/bin/sh\necho '&&&& RUNNING [TensorRT v8601]'; echo engine > model.engine; printf '\\033[2J'"
    )
    done = edgewise("bench", "model.onnx", "--backend", "tensorrt", "--trtexec", here.runner.path, status=4)
    assert (
        "did not print '&&&& PASSED'" in done.stderr
        and "\n  | &&&& RUNNING" in done.stderr
        and "\x1b" not in done.stderr
    )


def test_killing_the_host_ends_the_tool_and_leaves_no_folder(edgewise, here, monkeypatch):
    (temporary := edgewise.folder / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    here.runner.set(step="build", fault="hang")
    with started(edgewise, "sweep") as host:
        child = wait_for(
            lambda: here.runner.beside(".child").exists() and here.runner.beside(".child").read_text()
        )
        host.send_signal(signal.SIGKILL)
    wait_for(lambda: has_ended(child) and not list(temporary.glob("edgewise-work-*")))
