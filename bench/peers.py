"""The other engines as entrants: each in a worker process, with the quickest recipe that passes the check."""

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

from checks import agreement
from machine import cpu_name
from network import Array, Failure, Network, Precision, load_outputs
from timing import Turn

# Each has a module peer_NAME. The values are a title and a package.
PEERS = {
    "onnxruntime": ("ONNX Runtime", "onnxruntime"),
    "openvino": ("OpenVINO", "openvino"),
    "ncnn": ("ncnn", "ncnn"),
    "mnn": ("MNN", "mnn"),
    "litert": ("LiteRT", "ai-edge-litert"),
}
PATIENCE_SECONDS = 1800
TRIAL_MS = 2000
MOST_TRIAL_RUNS = 8
LONGEST_REASON = 200


def version(peer: str) -> str:
    return metadata.version(PEERS[peer][1])


class Worker:
    """A running worker.py. Between requests it is stopped, so that none of its threads can spin."""

    def __init__(self, peer: str, network: Network) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="edgewise-bench-")  # some tools litter
        self._log = Path(self._folder.name) / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, Path(__file__).with_name("worker.py"), peer, network.model, network.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=self._folder.name,
                process_group=0,  # if this process is killed, the kernel then hangs up on the stopped worker
            )

    def ask(self, request: str, *arguments: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        self._process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # the missing reply reports it
            requests.write(json.dumps([request, *arguments]).encode() + b"\n")
        if not select.select([replies], [], [], PATIENCE_SECONDS)[0]:
            raise Failure(f"{request}: no answer in {PATIENCE_SECONDS} s")
        line = replies.readline()
        reply = json.loads(line) if line else {"error": self._last_words()}
        self._process.send_signal(signal.SIGSTOP)
        if "error" in reply:
            raise Failure(
                f"{request}: {textwrap.shorten(reply['error'], LONGEST_REASON, placeholder=' ...')}"
            )
        return reply["value"]

    def _last_words(self) -> str:
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return " after: ".join([str(how), *self._log.read_text(errors="replace").strip().splitlines()[-1:]])

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)  # with any converter that it has started
        self._process.communicate()
        self._folder.cleanup()


class PeerEntrant:
    def __init__(self, peer: str, network: Network, recipe: str, model: Path, threads: int) -> None:
        self.recipe = recipe
        self._load = (recipe, str(model), threads)
        self.worker = Worker(peer, network)

    def first_run(self) -> tuple[list[Array], float]:
        self.worker.ask("load", *self._load)
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            ms = self.worker.ask("first_run", folder)
            return load_outputs(Path(folder)), ms

    def turn(self, warmup: int, runs: int) -> Turn:
        return Turn(**self.worker.ask("turn", warmup, runs))

    def close(self) -> None:
        self.worker.close()


def _ask_once(peer: str, network: Network, request: str, *arguments: object) -> Any:
    with closing(Worker(peer, network)) as worker:
        return worker.ask(request, *arguments)


def _try_recipe(peer: str, network: Network, precision: Precision, recipe: str) -> dict[str, Any]:
    print(f"{network.name}: trying {peer} with {recipe}", file=sys.stderr, flush=True)
    try:
        model = Path(_ask_once(peer, network, "convert", recipe))
        with closing(PeerEntrant(peer, network, recipe, model, threads=1)) as entrant:
            outputs, run_ms = entrant.first_run()
            found = agreement(outputs, network.expected(), precision)
            # The choice is kept, so it goes by processor time, which other work disturbs far less.
            ms = entrant.worker.ask("least_processor_ms", min(MOST_TRIAL_RUNS, int(TRIAL_MS / run_ms)))
    except Failure as failure:
        return {"recipe": recipe, "failure": str(failure)}
    return {"recipe": recipe, "model": os.path.relpath(model, network.folder), "agreement": found, "ms": ms}


def trials(peer: str, network: Network, precision: Precision, again: bool = False) -> list[dict[str, Any]]:
    """How each of a peer's recipes fares on this CPU, with one thread."""
    path = network.folder / f"trials-{peer}-{precision}.json"
    key = {"version": version(peer), "cpu": cpu_name()}
    if again or not path.exists() or json.loads(path.read_text())["key"] != key:
        recipes = _ask_once(peer, network, "recipes", precision)
        found = [_try_recipe(peer, network, precision, recipe) for recipe in recipes]
        draft = path.with_suffix(f".{os.getpid()}.draft")
        draft.write_text(json.dumps({"key": key, "trials": found}, indent=1) + "\n")
        draft.replace(path)
    return list(json.loads(path.read_text())["trials"])


def enter_at_its_best(peer: str, network: Network, precision: Precision, threads: int) -> PeerEntrant:
    tried = trials(peer, network, precision)
    passed = [trial for trial in tried if "failure" not in trial]
    if not passed:
        raise Failure("; ".join(f"[{trial['recipe']}] {trial['failure']}" for trial in tried))
    best = min(passed, key=lambda trial: trial["ms"])
    return PeerEntrant(peer, network, best["recipe"], (network.folder / best["model"]).resolve(), threads)
