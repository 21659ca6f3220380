"""The peers as candidates: each runs in a worker process, with its fastest recipe that passes the check."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import closing, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from bench.common.checks import agreement
from bench.common.network import Array, Failure, Feeds, Network, Precision, load_outputs
from bench.common.repository import REPOSITORY
from bench.engine.machine import cpu_name
from bench.engine.peers import PEERS
from bench.engine.timing import Measurement

TIMEOUT_SECONDS = 300  # for one request, so that a converter that hangs cannot stall the run
MIN_TRIAL_MS, MAX_TRIAL_MS = 100, 2000
TRIAL_RUNS = 8  # or as many as keep the trial within those limits
MAX_REASON_LENGTH = 200


def version(peer: str) -> str:
    return metadata.version(PEERS[peer][1])


class Worker:
    """A running worker.py. It is suspended between requests, so that the peer's threads cannot spin."""

    def __init__(self, peer: str, network: Network) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="edgewise-bench-")  # for converters' stray files
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "bench.engine.worker", peer, network.model, network.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=self._folder.name,
                env=os.environ | {"PYTHONPATH": str(REPOSITORY)},
                process_group=0,  # so the suspended worker gets SIGHUP if this process is killed
            )

    def request(self, request: str, *arguments: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # a dead worker is reported below
            requests.write(json.dumps([request, *arguments]).encode() + b"\n")
        if not select.select([replies], [], [], TIMEOUT_SECONDS)[0]:
            raise Failure(f"{request}: no answer in {TIMEOUT_SECONDS} s")
        line = replies.readline()
        reply = json.loads(line) if line else {"error": self._exit_reason()}
        self._process.send_signal(signal.SIGSTOP)
        if "error" in reply:
            raise Failure(
                f"{request}: {textwrap.shorten(reply['error'], MAX_REASON_LENGTH, placeholder=' ...')}"
            )
        return reply["value"]

    def _exit_reason(self) -> str:
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return " after: ".join([str(how), *self._log.read_text(errors="replace").strip().splitlines()[-1:]])

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)  # and any converter that it started
        self._process.communicate()
        self._folder.cleanup()


class PeerCandidate:
    def __init__(self, peer: str, network: Network, recipe: str, model: Path, threads: int) -> None:
        self.recipe = recipe
        self._load = (recipe, str(model), threads)
        self.worker = Worker(peer, network)

    def first_run(self) -> tuple[list[Array], float]:
        self.worker.request("load", *self._load)
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            ms = self.worker.request("first_run", folder)
            return load_outputs(Path(folder)), ms

    def infer(self, feeds: Feeds, folder: Path) -> list[Array]:
        """The outputs for other inputs, after `first_run`. Both pass through the folder."""
        arrays: dict[str, Any] = feeds
        np.savez(folder / "inputs.npz", **arrays)
        self.worker.request("infer", str(folder))
        return load_outputs(folder)

    def measure(self, warmup: int, runs: int) -> Measurement:
        return Measurement(**self.worker.request("measure", warmup, runs))

    def close(self) -> None:
        self.worker.close()


def _request_once(peer: str, network: Network, request: str, *arguments: object) -> Any:
    with closing(Worker(peer, network)) as worker:
        return worker.request(request, *arguments)


def convert(peer: str, network: Network, recipe: str) -> Path:
    return Path(_request_once(peer, network, "convert", recipe))


def trial_ms(candidate: PeerCandidate, run_ms: float) -> float:
    """Trials are cached, so they use CPU time, which other load disturbs less than wall time."""
    runs = int(min(max(TRIAL_RUNS, MIN_TRIAL_MS / run_ms), MAX_TRIAL_MS / run_ms))
    return float(candidate.worker.request("min_cpu_ms", runs))


def _try_recipe(peer: str, network: Network, precision: Precision, recipe: str) -> dict[str, Any]:
    print(f"{network.name}: trying {peer} with {recipe}", file=sys.stderr, flush=True)
    try:
        model = convert(peer, network, recipe)
        with closing(PeerCandidate(peer, network, recipe, model, threads=1)) as candidate:
            outputs, run_ms = candidate.first_run()
            found = agreement(outputs, network.expected(), precision)
            ms = trial_ms(candidate, run_ms)
    except Failure as failure:
        return {"recipe": recipe, "failure": str(failure)}
    return {"recipe": recipe, "model": os.path.relpath(model, network.folder), "agreement": found, "ms": ms}


def trials(peer: str, network: Network, precision: Precision, again: bool = False) -> list[dict[str, Any]]:
    """The result of each of a peer's recipes on this CPU, with one thread. It is cached in a file."""
    path = network.folder / f"trials-{peer}-{precision}.json"
    key = {"version": version(peer), "cpu": cpu_name()}
    if again or not path.exists() or json.loads(path.read_text())["key"] != key:
        recipes = _request_once(peer, network, "recipes", precision)
        found = [_try_recipe(peer, network, precision, recipe) for recipe in recipes]
        staging = path.with_suffix(f".{os.getpid()}.partial")
        staging.write_text(json.dumps({"key": key, "trials": found}, indent=1) + "\n")
        staging.replace(path)
    return list(json.loads(path.read_text())["trials"])


def with_fastest_recipe(peer: str, network: Network, precision: Precision, threads: int) -> PeerCandidate:
    tried = trials(peer, network, precision)
    passed = [trial for trial in tried if "failure" not in trial]
    if not passed:
        raise Failure("; ".join(f"[{trial['recipe']}] {trial['failure']}" for trial in tried))
    best = min(passed, key=lambda trial: trial["ms"])
    return PeerCandidate(peer, network, best["recipe"], (network.folder / best["model"]).resolve(), threads)
