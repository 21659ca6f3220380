"""The process that runs one peer. It reads a JSON request per line of stdin, and replies on stdout.

Usage: python -m bench.engine.worker PEER MODEL FOLDER, where peers/PEER.py implements `PeerModule`.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from bench.common.network import SAME_FILE, Array, Feeds, Network, Precision, save_outputs


class Session(Protocol):
    def feed(self, feeds: Feeds) -> None:
        """Sets the inputs of the next runs. At first they are the network's sample."""

    def run(self) -> None:
        """One inference, with as few copies as the engine's API allows."""

    def outputs(self) -> list[Array]:
        """The outputs of the latest run, in the graph's order."""


class PeerModule(Protocol):
    RECIPES: dict[Precision, tuple[str, ...]]
    Session: Callable[[Network, str, Path, int], Session]  # loads a recipe's model, for a number of threads

    def convert(self, network: Network, recipe: str) -> Path:
        """Converts the model for a recipe, unless the result is cached. SAME_FILE quantizes nothing."""


def _status_bytes(key: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def _ms(action: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    action()
    return 1e3 * (clock() - start)


class Requests:
    """Each public method is a request that the benchmark can send."""

    def __init__(self, peer: str, network: Network) -> None:
        self._baseline_rss = _status_bytes("VmRSS")
        self._peer = cast(PeerModule, importlib.import_module(f"bench.engine.peers.{peer}"))
        self._network = network

    def recipes(self, precision: Precision) -> tuple[str, ...]:
        return (SAME_FILE,) if self._network.is_quantized() else self._peer.RECIPES[precision]

    def convert(self, recipe: str) -> str:
        return str(self._peer.convert(self._network, recipe))

    def load(self, recipe: str, model: str, threads: int) -> None:
        # Fills the page cache, so that the load time includes no disk reads.
        for path in Path(model).parent.glob(f"{Path(model).stem}.*"):
            with path.open("rb") as file:
                while file.read(1 << 16):
                    pass
        start = time.perf_counter()
        self._session = self._peer.Session(self._network, recipe, Path(model), threads)
        self._load_ms = 1e3 * (time.perf_counter() - start)

    def first_run(self, folder: str) -> float:
        start = time.process_time()
        ms = _ms(self._session.run)
        self._first_cpu_ms = 1e3 * (time.process_time() - start)
        save_outputs(self._session.outputs(), Path(folder))
        return ms

    def infer(self, folder: str) -> None:
        with np.load(Path(folder, "inputs.npz")) as feeds:
            self._session.feed(dict(feeds))
        self._session.run()
        save_outputs(self._session.outputs(), Path(folder))

    def measure(self, warmup: int, runs: int) -> dict[str, float]:
        times = [_ms(self._session.run) for _ in range(warmup + runs)]
        return {
            "median_ms": statistics.median(times[warmup:]),
            "load_ms": self._load_ms,
            "peak_rss_bytes": _status_bytes("VmHWM") - self._baseline_rss,
        }

    def min_cpu_ms(self, more_runs: int) -> float:
        more = (_ms(self._session.run, time.process_time) for _ in range(more_runs))
        return min([self._first_cpu_ms, *more])


def main() -> None:
    peer, model, folder = sys.argv[1:]
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the peers print on stdout
    requests = Requests(peer, Network(Path(model), Path(folder)))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        reply: dict[str, Any]
        try:
            reply = {"value": getattr(requests, name)(*arguments)}
        except Exception as error:  # each peer has exceptions of its own
            reply = {"error": str(error) or repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
