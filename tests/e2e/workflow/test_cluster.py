"""Sweeps on a real Ray cluster of two nodes, in the private namespaces of scripts/test-devices."""

import json
import os
import re
import secrets
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from device_work import DEMO, EVAL, FASHION, scores, started
from harness import wait_for
from rigs import free_port

pytestmark = pytest.mark.rigs

SWEEP = ("sweep", DEMO, "--data", FASHION, "--preprocess", "unit", "--calib-samples", 16)
SWEEP += ("--max-drop", 100, "--runs", 1, "--recipes", "fp16,int8-max", "--threads", 2)


@pytest.fixture
def wheel(edgewise, lab, monkeypatch):
    monkeypatch.setenv("EDGEWISE_CACHE", str(edgewise.folder / "alone"))
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    edgewise.program = Path(sys.executable).with_name("edgewise")
    return edgewise


def start_node(lab, *options, cpus=1, **environment):
    port = free_port()
    words = [
        Path(sys.executable).with_name("ray"),
        "start",
        "--block",
        f"--num-cpus={cpus}",
        "--node-ip-address=127.0.0.1",
    ]
    words += [
        "--object-store-memory=100000000",
        f"--node-manager-port={port}",
        "--dashboard-agent-listen-port=0",
    ]
    settings = {name: os.environ[name] for name in ("EDGEWISE_LOCK", "RAY_AUTH_MODE", "RAY_AUTH_TOKEN")}
    settings["RAY_USAGE_STATS_ENABLED"] = "0"
    return lab.serve(port, *words, *options, **lab.environment, **settings, **environment)


def start_head(lab):
    address = f"127.0.0.1:{free_port()}"
    start_node(lab, "--head", f"--port={address.split(':')[1]}", "--include-dashboard=false")
    return address


def scoring_remote_tasks():
    """Each one's Ray worker. All processes in these namespaces are the tests' own."""
    workers = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_scoring = re.search(
                b"EDGEWISE_REMOTE_TASK=.{0,16}" + b"score".hex().encode(), (entry / "environ").read_bytes()
            )
            if is_scoring and (entry / "comm").read_text() == "edgewise\n":
                workers.append(int((entry / "stat").read_text().rpartition(") ")[2].split()[1]))
    return workers


def test_a_cluster_gives_one_machines_figures_though_a_worker_is_killed(wheel, lab, monkeypatch):
    expected, expected_of_board = scores(wheel.json(*SWEEP)), scores(wheel.json(*EVAL))

    lab.call_it_board(board := lab.dropbear())
    (devices := lab.folder / "devices.yaml").write_text("devices: {pi: 'ssh://board'}")
    address = start_head(lab)
    start_node(lab, f"--address={address}", '--resources={"edgewise:pi": 1}', EDGEWISE_DEVICES=str(devices))

    monkeypatch.setenv("EDGEWISE_CACHE", str(wheel.folder / "shared"))
    with started(wheel, *SWEEP, "--cluster", address, "--json") as sweep:
        os.kill(wait_for(scoring_remote_tasks, 300)[0], signal.SIGKILL)
        output, remarks = sweep.communicate(timeout=600)
    assert sweep.returncode == 0 and "left some work" not in remarks, remarks
    document = json.loads(output)
    assert scores(document) == expected
    for stage, count in {"calibrate": 1, "evaluate": 2}.items():
        assert {len(job["nodes"]) for job in document["jobs"] if job["stage"] == stage} == {count}

    monkeypatch.setenv("RAY_ADDRESS", address)
    assert scores(wheel.json(*EVAL, "--device", "cluster://pi")) == expected_of_board and board.stored()
    assert "they offer: pi" in wheel.fails(*EVAL, "--device", "cluster://rock", status=4)


def test_a_sweep_goes_on_without_the_only_node_that_is_large_enough(wheel, lab):
    address = start_head(lab)
    large = start_node(lab, f"--address={address}", cpus=2)
    with started(wheel, *SWEEP, "--cluster", address, "--json") as sweep:
        wait_for(scoring_remote_tasks, 300)
        os.killpg(large.pid, signal.SIGKILL)
        output, remarks = sweep.communicate(timeout=600)
    assert sweep.returncode == 0 and "no node with 2 CPUs is left" in remarks, remarks
    assert scores(json.loads(output)) == scores(wheel.json(*SWEEP, "--fresh"))


def test_a_cluster_that_is_not_there(wheel):
    address = f"127.0.0.1:{free_port()}"
    assert f"no Ray cluster answers at '{address}'" in wheel(*SWEEP, "--cluster", address, status=4).stderr
    assert "--fresh ignores the cache" in wheel.fails(*SWEEP, "--cluster", address, "--fresh")
