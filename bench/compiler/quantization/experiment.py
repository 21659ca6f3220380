"""Makes and measures the variants of one model. Every result is cached in the model's folder."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.common.cache import cached_folder
from bench.common.network import Failure
from bench.common.program import Program
from bench.compiler.quantization.engines import edgewise_engine, onnxruntime_engine
from bench.compiler.quantization.row import Row
from bench.compiler.quantization.task import Engine, Task, TensorTask, save_samples
from bench.compiler.quantization.variants import INT8, Variant

PEER_QUANTIZE = (sys.executable, "-P", "-m", "bench.compiler.quantization.peer_quantize")
PEER_PACKAGES = {"ort": "onnxruntime", "nncf": "nncf"}
AUTO_BUDGET_POINTS = 1


def cached_row(folder: Path, measure: Callable[[Path], Row]) -> Row:
    """`measure` gets a folder for the variant's files."""

    def fill(staging: Path) -> None:
        (staging / "row.json").write_text(json.dumps(asdict(measure(staging))))

    return Row(**json.loads((cached_folder(folder, fill) / "row.json").read_text()))


def describe_search(search: dict[str, Any]) -> str:
    verdict = "kept" if search["within_budget"] else "missed"
    change = 100 * search["change"]["value"]
    return f"{verdict} a budget of {AUTO_BUDGET_POINTS} point, with {change:+.2f} on its held-out half"


@dataclass
class Experiment:
    name: str
    task: Task
    edgewise: Program
    threads: int
    full: bool  # gives every variant its metric, and edgewise's an interval and a score in ONNX Runtime
    scratch: Path

    @cached_property
    def reference(self) -> NDArray[Any]:
        """The float model's outputs on the test samples."""
        task = self.task
        assert isinstance(task, TensorTask)

        def fill(staging: Path) -> None:
            np.save(staging / "outputs.npy", task.outputs(onnxruntime_engine(task.model, self.threads)))

        return np.asarray(np.load(cached_folder(task.folder / "reference", fill) / "outputs.npy"))

    @cached_property
    def float_row(self) -> Row:
        task = self.task

        def measure(_: Path) -> Row:
            if isinstance(task, TensorTask):
                score = task.score(self.reference, self.reference)
            else:
                score = self.evaluate(task.model)["metrics"][task.metric]
            return Row(self.name, "float", None, task.metric, score, onnx_bytes=task.model.stat().st_size)

        return cached_row(task.folder / "float", measure)

    def evaluate(self, model: Path, *more: object) -> Any:
        flags = self.task.eval_flags() or []
        return self.edgewise.call("eval", model, *flags, *more, "--no-diagnosis", "--threads", self.threads)

    def _measure_outputs(self, row: Row, engine: Engine, with_score: bool) -> None:
        task = self.task
        assert isinstance(task, TensorTask)
        every = 1 if with_score else task.sqnr_stride()
        outputs = task.outputs(engine, every)
        if with_score:
            row.score = task.score(outputs, self.reference)
            outputs = outputs[:: task.sqnr_stride()]
        expected = self.reference[:: task.sqnr_stride()].astype(np.float64)
        if not np.isfinite(outputs).all():
            raise Failure("the outputs have a NaN or an infinity")
        # The floor keeps the SQNR of identical outputs finite, at 300 dB, as in `edgewise validate`.
        noise_share = max(((outputs - expected) ** 2).sum() / (expected**2).sum(), 1e-30)
        row.sqnr_db = float(-10 * np.log10(noise_share))

    def _validated_sqnr(self, task: TensorTask, plan: Path) -> float:
        """The SQNR that `_measure_outputs` would give, from one process in place of one for each sample."""
        inputs, expected = self.scratch / "sqnr.npz", self.scratch / "sqnr.npy"
        if not expected.exists():
            save_samples(inputs, task.test_samples[:: task.sqnr_stride()])
            np.save(expected, self.reference[:: task.sqnr_stride()])
        flags = ("--data", inputs, "--against", expected, "--threads", self.threads)
        (output,) = self.edgewise.call("validate", plan, *flags)["outputs"]
        if output["not_finite"]:
            raise Failure("the outputs have a NaN or an infinity")
        return float(output["sqnr_db"])

    def _quantize(self, variant: Variant, row: Row, model: Path) -> None:
        flags = [*self.task.calibration_flags(), "--threads", self.threads, "-o", model]
        if variant.target:
            flags += ["--target", variant.target]
        if variant.recipe == "auto":
            flags += [*(self.task.eval_flags() or []), "--max-drop", AUTO_BUDGET_POINTS]
        # A variant that is not timed may share a calibration pass with the others.
        timed = not variant.sqnr_only
        start = time.perf_counter()
        result = self.edgewise.call(
            "quantize", self.task.model, "--recipe", variant.recipe, *flags, *(["--fresh"] if timed else [])
        )
        row.quantize_seconds = time.perf_counter() - start if timed else None
        row.integer_macs, row.onnx_bytes = result["quantized"]["integer_macs"], result["size_bytes"]
        if variant.recipe == "auto":
            row.note = describe_search(result["search"])

    def _measure_ours(self, variant: Variant, folder: Path) -> Row:
        task, row = self.task, Row(self.name, variant.name, variant.tool, self.task.metric)
        # The files of a large model's recipes would take gigabytes, so only those of int8 are cached.
        model, plan = (
            (folder if variant == INT8 else self.scratch) / f"model.{end}" for end in ("onnx", "ewp")
        )
        self._quantize(variant, row, model)
        row.plan_bytes = self.edgewise.call("compile", model, "-o", plan)["size_bytes"]
        with_score = self.full or not variant.sqnr_only
        if with_score and task.eval_flags():
            paired = self.full or task.domain == "detectors"
            result = self.evaluate(plan, *(("--against", task.model) if paired else ()))
            row.score = result["metrics"][task.metric]
            if paired:
                row.interval = [result["change"][task.metric][end] for end in ("low", "high")]
        if isinstance(task, TensorTask):
            if with_score and row.score is None:
                engine = edgewise_engine(self.edgewise, plan, self.threads, self.scratch)
                self._measure_outputs(row, engine, with_score=True)
            else:
                row.sqnr_db = self._validated_sqnr(task, plan)
            if self.full:
                outputs = task.outputs(onnxruntime_engine(model, self.threads))
                row.score_in_onnxruntime = task.score(outputs, self.reference)
        return row

    def peer_model(self, variant: Variant) -> Path:
        def fill(staging: Path) -> None:
            # ONNX Runtime's quantizer writes temporary files beside the model that it is given.
            model = shutil.copy(self.task.model, self.scratch / "float.onnx")
            files = (model, self.task.calibration, staging / "model.onnx")
            flags = ("--threads", self.threads, "--at-once", 10)
            command = [str(word) for word in (*PEER_QUANTIZE, variant.tool, variant.recipe, *files, *flags)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                last_line = done.stderr.strip().rpartition("\n")[2]
                raise Failure(f"the quantizer ended with status {done.returncode}: {last_line}")

        package = PEER_PACKAGES[variant.tool]
        folder = self.task.folder / f"{package}-{metadata.version(package)}" / variant.recipe
        return cached_folder(folder, fill) / "model.onnx"

    def _measure_peer(self, variant: Variant, model: Path) -> Row:
        row = Row(self.name, variant.name, variant.tool, self.task.metric, onnx_bytes=model.stat().st_size)
        self._measure_outputs(
            row, onnxruntime_engine(model, self.threads), self.full or not variant.sqnr_only
        )
        return row

    def _our_folder(self, variant: Variant) -> Path:
        # The thread count changes no result but the time to quantize.
        extent = "full" if self.full else "sqnr" if variant.sqnr_only else "score"
        name = f"{variant.recipe}-{variant.target or 'cpu'}-{extent}-threads{self.threads}"
        return self.edgewise.build_folder(self.task.folder) / name

    def measure(self, variant: Variant) -> Row:
        if variant.tool == "edgewise":
            row = cached_row(self._our_folder(variant), lambda folder: self._measure_ours(variant, folder))
        else:
            model = self.peer_model(variant)
            scores = model.with_name("full" if self.full else "scores")
            row = cached_row(scores, lambda _: self._measure_peer(variant, model))
        if row.score is not None and self.float_row.score is not None:
            row.change = row.score - self.float_row.score
        return row

    def int8_plan(self) -> Path:
        """The plan of any cached run of int8, which is the same with every thread count."""
        for plan in self._our_folder(INT8).parent.glob("int8-cpu-*/model.ewp"):
            if plan.with_name("row.json").exists():  # or the run is unfinished
                return plan
        self.measure(INT8)
        return self._our_folder(INT8) / "model.ewp"
