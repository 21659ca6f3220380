"""Repeats one sweep under seeded bursts of background load. Start it with bench/verdict."""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any


def burst(seed: str) -> None:
    """Idles, then copies memory, for up to two seconds each. Copying takes a core and flushes the caches."""
    rng, block = random.Random(seed), bytearray(16 << 20)
    while True:
        time.sleep(rng.uniform(0.05, 2))
        end = time.monotonic() + rng.uniform(0.05, 2)
        while time.monotonic() < end:
            bytes(block)


@contextmanager
def background_load(sweep: int, processes: int) -> Iterator[None]:
    workers = [
        multiprocessing.Process(target=burst, args=[f"{sweep} {i}"], daemon=True) for i in range(processes)
    ]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def run_sweep(command: list[str]) -> dict[str, Any]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr or "the sweep recommends nothing")
    document: dict[str, Any] = json.loads(done.stdout)
    return document


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/verdict", description=__doc__, allow_abbrev=False)
    parser.add_argument("--program", required=True)
    parser.add_argument("--sweeps", type=int, default=20)
    parser.add_argument("--quiet", action="store_true", help="without the background load")
    options, arguments = parser.parse_known_args()

    winners: Counter[str] = Counter()
    speedups: dict[str, list[float]] = defaultdict(list)
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        command = [options.program, "sweep", *arguments, "-o", folder, "--json"]
        run_sweep([*command, "--only", "validate,evaluate"])  # so that the later sweeps only benchmark
        for sweep in range(options.sweeps):
            with background_load(sweep, 0 if options.quiet else len(os.sched_getaffinity(0))):
                document = run_sweep(command)
            winners[document["recommended"]["recipe"]] += 1
            seconds.append(max(job["seconds"] for job in document["jobs"] if job["stage"] == "benchmark"))
            for row in document["results"]:
                speedups[row["recipe"]].append(row["speedup"]["value"])

    print("| Recipe | Wins | Median speedup | Min | Max |\n|---|---|---|---|---|")
    for recipe, values in speedups.items():
        print(
            f"| {recipe} | {winners[recipe]} | {median(values):.3f} | {min(values):.3f} | {max(values):.3f} |"
        )
    print(
        f"\nTiming took {min(seconds):.1f} to {max(seconds):.1f} s, with a median of {median(seconds):.1f}."
    )


if __name__ == "__main__":
    main()
