"""Joins stdin and stdout to the runner of a device that a cluster's node offers.

python -m edgewise._tunnel DEVICE
"""

import os
import sys
import threading
from contextlib import suppress

import ray

from edgewise._cluster import Relay, connect
from edgewise._errors import DeviceError, exit_after

PREFIX = "edgewise:"


def main(device: str) -> None:
    to_host = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Ray's output must not enter the protocol stream
    connect()
    offered = [name.removeprefix(PREFIX) for name in ray.cluster_resources() if name.startswith(PREFIX)]
    if device not in offered:
        raise DeviceError(
            f"no node has the resource {PREFIX}{device} (they offer: {', '.join(sorted(offered)) or 'none'})"
        )
    relay = (
        ray.remote(Relay)
        .options(num_cpus=0, resources={PREFIX + device: 1}, max_concurrency=2)
        .remote(device)
    )

    def send() -> None:
        with suppress(ray.exceptions.RayError):
            while data := os.read(sys.stdin.fileno(), 4 << 20):
                ray.get(relay.write.remote(data))
            ray.kill(relay)

    threading.Thread(target=send, daemon=True).start()
    try:
        while data := ray.get(relay.read.remote()):
            to_host.write(data)
            to_host.flush()
        raise DeviceError(ray.get(relay.last_words.remote()))
    except (ray.exceptions.RayError, BrokenPipeError) as error:
        raise DeviceError(f"its node was lost: {str(error).strip().splitlines()[-1]}") from error


if __name__ == "__main__":
    exit_after(main)
