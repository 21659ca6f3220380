"""The CPU that the benchmark runs on."""

import json
import platform
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any


@cache
def cpu_name() -> str:
    """Includes the family and model numbers, because a virtual CPU's name often omits its generation."""
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    fields = {
        key.strip(): value.strip() for key, _, value in (x.partition(":") for x in first_core.splitlines())
    }
    numbers = (f"{key} {fields[key]}" for key in ("cpu family", "model", "CPU part") if key in fields)
    return f"{fields.get('model name', platform.machine())} ({', '.join(numbers)})"


def measure_peak() -> dict[str, Any] | None:
    """One core's peak throughput, from peak.c, or None on a CPU that peak.c does not support."""
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
        source, program = Path(__file__).with_name("peak.c"), Path(folder) / "peak"
        if subprocess.run(
            ["gcc", "-O2", "-march=native", source, "-o", program], stdout=sys.stderr
        ).returncode:
            return None
        return dict(json.loads(subprocess.run([program], capture_output=True, check=True).stdout))
