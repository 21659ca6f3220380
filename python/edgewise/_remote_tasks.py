"""Runs a sweep's tasks on a Ray cluster.

    python -m edgewise._remote_tasks REPORT THREADS ARGUMENT...

REPORT lies in the cache, with one task on each line. Each line is replaced by the node, its seconds and any
failure, with tabs between them.
"""

import os
from pathlib import Path
from typing import Any

import ray

from edgewise._cluster import Killed, connect, run_task
from edgewise._errors import DeviceError, exit_after
from edgewise._program import die_with_parent

RETRIES = 3


def max_cpus() -> int:
    return int(max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]))


def outcome_of(sent: Any, cpus: int) -> tuple[str, float, str]:
    """Ray would wait for ever for a node that is large enough."""
    while not ray.wait([sent], timeout=0)[0]:
        if max_cpus() < cpus:
            return "", 0, f"no node with {cpus} CPUs is left"
        ray.wait([sent], timeout=1)
    try:
        node, seconds, failure = ray.get(sent)
    except ray.exceptions.RayError as error:
        return "", 0, str(error).strip().splitlines()[-1]
    return node, seconds, failure


def main(report: str, threads: str, *arguments: str) -> None:
    die_with_parent()
    connect()
    cpus = min(int(threads), max_cpus())
    if cpus == 0:
        raise DeviceError("none of the cluster's nodes offers a CPU")
    remote_function = ray.remote(run_task).options(
        num_cpus=cpus,
        max_retries=RETRIES,
        retry_exceptions=[Killed],
        scheduling_strategy="SPREAD",
    )
    place = (os.getcwd(), str(Path(report).parent.parent), report)
    lines = []
    for sent in [
        remote_function.remote(task, list(arguments), *place) for task in Path(report).read_text().split()
    ]:
        node, seconds, failure = outcome_of(sent, cpus)
        lines.append(f"{node}\t{seconds:.3f}\t{' '.join(failure.split())}")
    Path(report).write_text("\n".join(lines))


if __name__ == "__main__":
    exit_after(main)
