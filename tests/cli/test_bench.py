"""`bench`, and what becomes of the runner when things go wrong."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import Edgewise, colour_classifier, make_model, port
from onnx import helper


def convolution(channels, side):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1, 1, 1])
    shape = [1, channels, side, side]
    weights = {"w": np.ones((channels, channels, 3, 3), np.float32)}
    return make_model([node], [port("x", shape)], [port("y", shape)], weights)


def test_keys(edgewise, classifier):
    document = edgewise.json("bench", classifier, "--runs", 20, "--threads", 2, "--isa", "scalar")
    latency = document["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"] <= latency["p99"]
    assert document["load_ms"] > 0 and document["first_run_ms"] > 0 and "profile" not in document
    chosen = [document[key] for key in ("device", "backend", "runs", "threads", "isa")]
    assert chosen == ["local", "cpu", 20, 2, "scalar"]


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
        (r"printf 'EWRP\3\0\1\0\0\0\0\0\0\0\0\1'", "over the limit"),
    ],
)
def test_a_broken_runner_is_a_device_failure(edgewise, classifier, script, words):
    alone = Edgewise(Path(shutil.copy(edgewise.program, edgewise.folder)), edgewise.folder)
    if script:
        runner = edgewise.folder / "edgewise-runner"
        runner.write_text(f"#!/bin/sh\n{script}\n")
        runner.chmod(0o755)
    assert words in alone.fails("bench", classifier, status=4)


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


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture
def busy(edgewise):
    """A benchmark that would take hours, and the id of its runner once that is at work."""
    command = edgewise.command("bench", edgewise.save(convolution(64, 128)), "--runs", 1_000_000)
    host = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )

    def busy_child():
        parent, user_ticks = 1, 11
        for entry in Path("/proc").glob("[0-9]*"):
            fields = status_of(entry.name)
            if fields and int(fields[parent]) == host.pid and int(fields[user_ticks]) > 10:
                return int(entry.name)
        return None

    with host:
        try:
            yield host, wait_for(busy_child)
        finally:
            host.kill()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_runner_ends_with_the_host(busy, ending):
    host, runner = busy
    host.send_signal(ending)
    assert host.wait(60) == -ending
    wait_for(lambda: status_of(runner) is None)


def test_a_killed_runner_is_reported(busy):
    host, runner = busy
    os.kill(runner, signal.SIGKILL)
    assert host.wait(60) == 4
    assert "signal 9" in host.stderr.read()
