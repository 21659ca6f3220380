"""Joins a Ray cluster, and holds what runs on its nodes."""

import logging
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import ray

from edgewise._errors import DeviceError
from edgewise._program import PROGRAM, die_with_parent, environment, error_in


def connect() -> None:
    address = os.environ.get("RAY_ADDRESS") or "auto"
    try:
        if place := re.fullmatch(r"([\w.-]+):(\d+)", address):  # Ray itself would try for minutes
            socket.create_connection((place[1], int(place[2])), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except ray.exceptions.RayError as error:
        raise DeviceError(f"the Ray cluster at '{address}' refuses: {error}") from error
    except (OSError, ValueError, OverflowError) as error:
        raise DeviceError(f"no Ray cluster answers at '{address}': {error}") from error


class Killed(Exception):
    """Another try, or another node, may do better."""


def run_task(task: str, arguments: list[str], folder: str, cache: str, report: str) -> tuple[str, float, str]:
    """Gives the node's name, the seconds, and any failure."""
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
    if not os.path.exists(report) or not os.path.isdir(folder):
        return (
            node,
            0,
            f"{node} does not share this machine's {'folder' if os.path.exists(report) else 'cache'}",
        )
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="edgewise-") as scratch:
        error = Path(scratch, "error")
        variables = environment() | {
            "EDGEWISE_CACHE": cache,
            "EDGEWISE_REMOTE_TASK": task,
            "EDGEWISE_REMOTE_TASK_FOLDER": f"{scratch}/out",
            "EDGEWISE_ERROR_FILE": str(error),
        }
        status = subprocess.call([PROGRAM, *arguments], cwd=folder, env=variables, preexec_fn=die_with_parent)
        if status < 0:
            raise Killed(f"{node}: edgewise was ended by signal {-status}")
        failure = f"{node}: {error_in(error) or f'status {status}'}" if status else ""
    return node, time.monotonic() - start, failure


class Relay:
    """The stream of a device's runner, on the node that reaches it. It ends when this actor does."""

    def __init__(self, device: str) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [PROGRAM, "--relay", device], stdin=pipe, stdout=pipe, stderr=self.errors
        )

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def read(self) -> bytes:
        assert self.process.stdout
        return os.read(self.process.stdout.fileno(), 1 << 20)

    def last_words(self) -> str:
        self.process.wait()
        self.errors.seek(0)
        said = self.errors.read().decode(errors="replace")
        return f"on {socket.gethostname()}: {said.rpartition('error: ')[2].strip() or 'its relay has ended'}"
