"""`bench`, and what becomes of the runner when things go wrong."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from device_work import convolution, started
from harness import Edgewise, colour_classifier, wait_for


def test_keys(edgewise, classifier):
    document = edgewise.json("bench", classifier, "--runs", 20, "--threads", 2, "--isa", "scalar")
    latency = document["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"] <= latency["p99"]
    assert document["load_ms"] > 0 and document["first_run_ms"] > 0 and "profile" not in document
    chosen = [document[key] for key in ("device", "backend", "runs", "threads", "isa")]
    assert chosen == ["local", "cpu", 20, 2, "scalar"]


def test_rounds_and_restarts(edgewise, classifier):
    document = edgewise.json("bench", classifier, "--runs", 4, "--rounds", 3, "--restarts", 1)
    assert [(row["start"], row["runs"]) for row in document["rounds"]] == 3 * [(0, 4)] + 3 * [(1, 4)]
    assert document["runs"] == 24 and len(document["starts"]) == 2
    assert document["starts"][1]["cache"] == "mapped"


def test_a_sustained_run_lasts_as_long_as_asked(edgewise, classifier):
    document = edgewise.json("bench", classifier, "--duration", 0.5)
    assert document["runs"] / document["runs_per_s"] >= 0.5 and document["runs"] > 10


def test_concurrent_models_give_their_rates_and_the_sum(edgewise, classifier):
    command = ("bench", classifier, edgewise.save(convolution(16, 64), "large.onnx"))
    document = edgewise.json(*command, "--concurrent", "--duration", 0.3)
    small, large = (row["runs_per_s"] for row in document["results"])
    assert document["concurrent"] and document["together"] == [
        {"device": "local", "runs_per_s": pytest.approx(small + large)}
    ]
    assert small > large > 0
    assert edgewise.json(*command, "--runs", 1)["together"] == []


def test_memory_is_the_runners(edgewise):
    def peak(side):
        return edgewise.json("bench", edgewise.save(convolution(1, side)), "--runs", 1)["peak_rss_bytes"]

    assert peak(1024) - peak(4) > 0.9 * 2 * 4 * 1024**2  # the input and the output


def test_profile_adds_up(edgewise, classifier):
    profile = edgewise.json("bench", classifier, "--runs", 3, "--profile")["profile"]
    (conv,) = (layer for layer in profile["layers"] if layer["macs"])
    assert (conv["name"], conv["macs"]) == ("mix", 3 * 3 * 8 * 8) and conv["kernel"]
    assert conv["gmacs_per_s"] == pytest.approx(conv["macs"] / conv["ms"] / 1e6)
    for part in ("layers", "operators"):
        assert sum(row["ms"] for row in profile[part]) == pytest.approx(profile["ms"])


def test_any_layer_name_is_shown_safely(edgewise):
    model = (
        colour_classifier(layer="層" * 100 + "\x1b[2J?end").SerializeToString().replace(b"?end", b"\xffend")
    )
    (edgewise.folder / "model.onnx").write_bytes(model)
    text = edgewise("bench", "model.onnx", "--runs", 1, "--profile").stdout
    assert "\\x1b[2J\\xffend" in text
    assert max(len(line) + line.count("層") for line in text.splitlines()) <= 100
    layers = edgewise.json("bench", "model.onnx", "--runs", 1, "--profile")["profile"]["layers"]
    assert any(layer["name"].endswith("\x1b[2J\ufffdend") for layer in layers)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "same folder"),
        ("exit 7", "status 7"),
        ("kill -SEGV $$", "signal 11"),
        ("echo 'Welcome to this board'", "protocol"),
        (r"printf 'EWRP\143\0\1\0\0\0\0\0\0\0\0\0'", "version 99"),
        (r"printf 'EWRP\11\0\1\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1'", "over the limit"),
    ],
)
def test_a_broken_runner_is_a_device_failure(edgewise, classifier, script, words):
    alone = Edgewise(Path(shutil.copy(edgewise.program, edgewise.folder)), edgewise.folder)
    if script:
        runner = edgewise.folder / "edgewise-runner"
        runner.write_text(f"#!/bin/sh\n{script}\n")
        runner.chmod(0o755)
    assert words in alone("bench", classifier, status=4).stderr.splitlines()[-1]


@pytest.mark.slow
def test_a_lack_of_memory_is_an_error(edgewise):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    model = edgewise.save(convolution(1, 20_000))
    assert "out of memory" in edgewise.fails("bench", model, status=4, preexec_fn=limit)


def status_of(process_id):
    """The fields of /proc/PID/stat from the state on, or None for a process that has ended."""
    try:
        fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == "Z" else fields


def children_of(process_id):
    entries = (entry.name for entry in Path("/proc").glob("[0-9]*"))
    return [int(name) for name in entries if (fields := status_of(name)) and int(fields[1]) == process_id]


def busy_engines(host):
    user_ticks = 11
    engines = (engine for runner in children_of(host.pid) for engine in children_of(runner))
    return [engine for engine in engines if (fields := status_of(engine)) and int(fields[user_ticks]) > 10]


@pytest.fixture
def endless(edgewise):
    return ("bench", edgewise.save(convolution(64, 128)), "--duration", 3600)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_runner_ends_with_the_host(edgewise, endless, ending):
    with started(edgewise, *endless) as host:
        processes = wait_for(lambda: busy_engines(host)) + children_of(host.pid)
        host.send_signal(ending)
        assert host.wait(60) == -ending
    wait_for(lambda: not any(map(status_of, processes)))


def test_an_engine_that_keeps_dying_is_reported(edgewise, endless):
    with started(edgewise, *endless) as host:
        for _ in range(3):
            (engine,) = wait_for(lambda: busy_engines(host))
            os.kill(engine, signal.SIGKILL)
            wait_for(lambda engine=engine: status_of(engine) is None)
        error = host.communicate()[1].splitlines()[-1]
    assert host.returncode == 4 and "signal 9" in error and "3 tries" in error


def test_concurrent_models_run_at_once_on_their_own_cores(edgewise, endless):
    cores = [min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))]
    with started(
        edgewise, *endless, endless[1], "--concurrent", "--cores", cores[0], "--cores", cores[1]
    ) as host:
        wait_for(lambda: sum(status_of(engine)[0] == "R" for engine in busy_engines(host)) == 2)
        assert sorted(list(os.sched_getaffinity(engine)) for engine in busy_engines(host)) == [
            [c] for c in cores
        ]
