"""What the benchmark needs of an engine, and edgewise as one."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from zoo import Array, Network

Precision = Literal["fp32", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "int8")
ISAS = ("scalar", "avx2", "avx512")  # each implies those before it
WARMUP_RUNS = 3


class Candidate(Protocol):
    """One way in which an engine can run one network."""

    @property
    def label(self) -> str: ...

    def median_ms(self, runs: int) -> float:
        """Loads the model afresh, runs it WARMUP_RUNS times, and gives the median of `runs` more."""


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def candidates(self, network: Network, precision: Precision) -> list[Candidate]:
        """The settings worth trying, of which the quickest competes. In int8, none may saturate."""


@dataclass(frozen=True)
class Edgewise:
    program: Path
    threads: int
    isa: str | None = None
    name: str = "edgewise"

    def call(self, *arguments: object) -> Any:
        command = [str(part) for part in (self.program, *arguments, "--json")]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(command)}\n{done.stderr}")
        return json.loads(done.stdout)

    def execute(self, *arguments: object) -> Any:
        return self.call(*arguments, "--threads", self.threads, *(("--isa", self.isa) if self.isa else ()))

    def plan(self, network: Network, precision: Precision) -> Path:
        plan = network.folder / f"{precision}.ewp"
        if plan.exists():
            return plan
        model = network.model
        if precision == "int8":
            model = network.folder / "int8-max.onnx"
            data = ("--calib", network.pictures, "--preprocess", "imagenet", "--fit", "stretch")
            self.call("quantize", network.model, "--recipe", "int8-max", *data, "-o", model)
        self.call("compile", model, "-o", plan)
        return plan

    def run(self, network: Network, precision: Precision) -> tuple[list[Array], str]:
        """The outputs for the network's sample, and the instruction set that made them."""
        sample = network.folder / "sample.npy"
        np.save(sample, network.sample)
        result = self.execute("run", self.plan(network, precision), "--input", sample, "-o", network.folder)
        return [np.load(output["file"]) for output in result["outputs"]], result["isa"]

    def candidates(self, network: Network, precision: Precision) -> list[Candidate]:
        return [_Plan(self, self.plan(network, precision))]


@dataclass(frozen=True)
class _Plan:
    engine: Edgewise
    path: Path
    label: str = ""

    def median_ms(self, runs: int) -> float:
        result = self.engine.execute("bench", self.path, "--warmup", WARMUP_RUNS, "--runs", runs)
        return float(result["latency_ms"]["median"])
