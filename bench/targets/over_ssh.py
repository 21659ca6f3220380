"""Times `edgewise eval` locally and over ssh, in interleaved rounds. Start it with bench/over-ssh."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from rigs import Lab

ROUNDS = 9


def timed(command: list[str]) -> tuple[float, str]:
    """Seconds from start to exit, and the hash of the scores."""
    start = time.perf_counter()
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return seconds, json.loads(done.stdout)["scores_hash"]


def main() -> None:
    local = [sys.argv[1], "eval", *sys.argv[2:]]
    runs: dict[str, list[tuple[float, str]]] = {"local": [], "ssh, cold cache": [], "ssh, warm cache": []}
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), Path(folder, "kit")) as lab:
        os.environ.update(lab.environment)
        device = lab.openssh()
        remote = [*local, "--device", device.address]
        for _ in range(ROUNDS):
            shutil.rmtree(device.root / ".cache", ignore_errors=True)
            for results, command in zip(runs.values(), (local, remote, remote), strict=True):
                results.append(timed(command))
    if len({scores for results in runs.values() for _, scores in results}) > 1:
        raise SystemExit("the scores differ")
    medians = {name: median(seconds for seconds, _ in results) for name, results in runs.items()}
    print(f"| Median of {ROUNDS} | Seconds | Over local |\n|---|---|---|")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.3f} | {seconds / medians['local']:.2f} |")


if __name__ == "__main__":
    main()
