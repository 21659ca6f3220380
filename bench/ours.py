"""edgewise as an entrant, driven through its command line as a user would."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cache import digest, made
from checks import agreement
from network import Array, Failure, Network, Precision, load_outputs
from timing import Turn

X86_ISAS = ("scalar", "avx2", "avx512", "avx512-vnni")  # each implies those before it
FLOAT_STEPS = {"Attention", "Normalize"}  # int8 networks keep these in float, whose rounding follows the CPU


@dataclass(frozen=True)
class Edgewise:
    program: Path
    int8_recipe: str
    isa: str | None = None

    def call(self, *arguments: object) -> Any:
        command = [str(part) for part in (self.program, *arguments, "--json")]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            reason = " ".join(done.stderr.split())
            raise Failure(f"`edgewise {arguments[0]}` ended with status {done.returncode}: {reason}")
        return json.loads(done.stdout)

    def execute(self, threads: int, *arguments: object) -> Any:
        return self.call(*arguments, "--threads", threads, *(("--isa", self.isa) if self.isa else ()))

    @cached_property
    def _build(self) -> str:
        runner = self.program.with_name("edgewise-runner")
        return digest(*(path for path in (self.program, runner) if path.exists()))

    def plan(self, network: Network, precision: Precision) -> Path:
        """Each program has a folder of its own, which keeps the plans of its latest build."""
        folder = network.folder / f"edgewise-{hashlib.sha256(bytes(self.program)).hexdigest()[:8]}"
        for build in folder.glob("*"):
            if build.name != self._build:
                shutil.rmtree(build)

        def fill(draft: Path) -> None:
            model = network.model
            if precision == "int8":
                model = draft / "model.onnx"
                data = ("--calib", network.pictures, "--preprocess", "imagenet", "--fit", "stretch")
                self.call("quantize", network.model, "--recipe", self.int8_recipe, *data, "-o", model)
            self.call("compile", model, "-o", draft / "model.ewp")

        return made(folder / self._build / self.recipe(precision), fill) / "model.ewp"

    def recipe(self, precision: Precision) -> str:
        return self.int8_recipe if precision == "int8" else precision

    def run(self, network: Network, precision: Precision, threads: int) -> tuple[list[Array], str]:
        """The outputs for the network's sample, and the instruction set that made them."""
        plan = self.plan(network, precision)
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            result = self.execute(threads, "run", plan, "--input", network.sample_file, "-o", folder)
            return load_outputs(Path(folder)), result["isa"]


class OurEntrant:
    """Each turn is a new process. The first run has filled the cache of packed weights by then."""

    def __init__(self, edgewise: Edgewise, network: Network, precision: Precision, threads: int) -> None:
        self._edgewise, self._threads = edgewise, threads
        self._plan = edgewise.plan(network, precision)
        self._outputs, _ = edgewise.run(network, precision, threads)
        self.recipe = edgewise.recipe(precision)

    def first_run(self) -> tuple[list[Array], float]:
        return self._outputs, self.turn(warmup=1, runs=1).median_ms

    def turn(self, warmup: int, runs: int) -> Turn:
        counts = ("--warmup", max(1, warmup), "--runs", runs)
        result = self._edgewise.execute(self._threads, "bench", self._plan, *counts)
        return Turn(result["latency_ms"]["median"], result["load_ms"], result["peak_rss_bytes"])

    def close(self) -> None:
        """Nothing outlives a turn."""


def check_every_isa(edgewise: Edgewise, network: Network) -> str:
    """Says what was found, or raises Failure. In int8, every setting must give the same bits."""
    _, best = edgewise.run(network, "fp32", threads=1)
    isas = X86_ISAS[: X86_ISAS.index(best) + 1] if best in X86_ISAS else ("scalar", best)
    expected = network.expected()
    steps = edgewise.execute(
        1, "bench", edgewise.plan(network, "int8"), "--profile", "--runs", 1, "--warmup", 1
    )
    has_floats = any(row["op"] in FLOAT_STEPS for row in steps["profile"]["operators"])
    errors = []
    int8_results: dict[str, set[bytes]] = {}
    for isa in isas:
        limited = replace(edgewise, isa=isa)
        for threads in (1, 2):
            errors.append(agreement(limited.run(network, "fp32", threads)[0], expected, "fp32"))
            outputs, _ = limited.run(network, "int8", threads)
            agreement(outputs, expected, "int8")
            bits = b"".join(output.tobytes() for output in outputs)
            int8_results.setdefault(isa if has_floats else "all", set()).add(bits)
    where = f"on {'each of ' if has_floats else ''}{', '.join(isas)} with 1 and 2 threads"
    if any(len(results) > 1 for results in int8_results.values()):
        raise Failure(f"int8 bits differ {where}")
    return f"fp32 error {max(errors):.1e}; int8 bits the same {where}"
