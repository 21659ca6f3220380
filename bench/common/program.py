"""Runs edgewise through its command line, as a user would."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.common.cache import cached_folder, content_hash
from bench.common.network import SAME_FILE, Array, Failure, Network, Precision, load_outputs


@dataclass(frozen=True)
class Program:
    program: Path
    cache: Path | None = field(default=None, kw_only=True)  # in place of the user's own cache

    def call(self, *arguments: object) -> Any:
        command = [str(part) for part in (self.program, *arguments, "--json")]
        environment = {**os.environ, "EDGEWISE_CACHE": str(self.cache)} if self.cache else None
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode not in (0, 1):  # 1 is a missed threshold, which the JSON describes
            reason = " ".join(done.stderr.split())
            raise Failure(f"`edgewise {arguments[0]}` ended with status {done.returncode}: {reason}")
        return json.loads(done.stdout)

    @cached_property
    def _build(self) -> str:
        runner = self.program.with_name("edgewise-runner")
        return content_hash(*(path for path in (self.program, runner) if path.exists()))

    def build_folder(self, parent: Path) -> Path:
        """A folder for what this build makes. Deletes the folders of earlier builds at the same path."""
        folder = parent / f"edgewise-{hashlib.sha256(bytes(self.program)).hexdigest()[:8]}"
        for build in folder.glob("*"):
            if build.name != self._build:
                shutil.rmtree(build)
        return folder / self._build


@dataclass(frozen=True)
class Edgewise(Program):
    int8_recipe: str
    isa: str | None = None

    def execute(self, threads: int, *arguments: object) -> Any:
        return self.call(*arguments, "--threads", threads, *(("--isa", self.isa) if self.isa else ()))

    def plan(self, network: Network, precision: Precision) -> Path:
        """Compiles a plan, unless it is cached."""

        def fill(staging: Path) -> None:
            model = network.model
            if precision == "int8" and not network.is_quantized():
                model = staging / "model.onnx"
                images = ("--calib", network.images, "--preprocess", "imagenet", "--fit", "stretch")
                data = images if network.images.exists() else ("--calib", network.calibration_file)
                self.call("quantize", network.model, "--recipe", self.int8_recipe, *data, "-o", model)
            self.call("compile", model, "-o", staging / "model.ewp")

        folder = self.build_folder(network.folder) / self.recipe(network, precision)
        return cached_folder(folder, fill) / "model.ewp"

    def recipe(self, network: Network, precision: Precision) -> str:
        if network.is_quantized():
            return SAME_FILE
        return self.int8_recipe if precision == "int8" else precision

    def run(self, network: Network, precision: Precision, threads: int) -> tuple[list[Array], str]:
        """The outputs for the network's sample, and the instruction set that made them."""
        plan = self.plan(network, precision)
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            result = self.execute(threads, "run", plan, "--input", *network.sample_files(), "-o", folder)
            return load_outputs(Path(folder)), result["isa"]
