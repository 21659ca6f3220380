"""The variants that compete: each is one file in one engine, which both scores and times it."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Protocol

from bench.common.network import Network, Precision
from bench.common.program import Edgewise
from bench.compiler.quantization.experiment import Experiment
from bench.compiler.quantization.float_models import with_fixed_batch
from bench.compiler.quantization.quickest.budget import Budget
from bench.compiler.quantization.task import TensorTask
from bench.compiler.quantization.variants import ORT_STATIC, Variant, peers
from bench.engine import peer_candidate
from bench.engine.edgewise_candidate import EdgewiseCandidate
from bench.engine.machine import cpu_name
from bench.engine.peer_candidate import PeerCandidate
from bench.engine.report import EDGEWISE
from bench.engine.timing import Candidate, measure_round

OUR_RECIPES = ("fp32", "int8", "int8-max", "int8-dynamic")
# The recipes of bench/run that each peer converts for itself. The likeliest winner is first, to save scoring.
CONVERTED = {
    "openvino": ("fp32", "nncf", "nncf-transformer"),
    "onnxruntime": ("fp32",),
    "litert": ("fp32", "static", "dynamic"),
    "ncnn": ("fp32", "int8", "int8-dense"),
    "mnn": ("fp32", "dynamic"),
}
READ_ONNX = ("onnxruntime", "openvino")  # these also run the files of the section `peers`


class Contender(Protocol):
    """Any method may raise Failure."""

    @property
    def name(self) -> str: ...

    @property
    def folder(self) -> Path:
        """Caches its trial and its score."""

    def candidate(self, threads: int) -> Candidate: ...

    def trial_ms(self) -> float:
        """A quick timing on one thread, which only orders an engine's variants."""

    def count_misses(self, budget: Budget) -> int: ...


# Variants that differ only in their calibrated ranges. They run the same kernels, so one trial serves all.
Family = list[Contender]


def _for_this_cpu(parent: Path) -> Path:
    """Scores depend on the CPU too: some integer kernels saturate, and some CPUs have bf16."""
    return parent / f"cpu-{hashlib.sha256(cpu_name().encode()).hexdigest()[:8]}"


@dataclass
class Ours:
    experiment: Experiment
    network: Network
    name: str  # the recipe

    @cached_property
    def _edgewise(self) -> Edgewise:
        program = self.experiment.edgewise
        return Edgewise(program.program, self.name, cache=program.cache)

    @property
    def _precision(self) -> Precision:
        return "fp32" if self.name == "fp32" else "int8"

    @property
    def folder(self) -> Path:
        return _for_this_cpu(self.experiment.edgewise.build_folder(self.network.folder)) / self.name

    def candidate(self, threads: int) -> Candidate:
        return EdgewiseCandidate(self._edgewise, self.network, self._precision, threads)

    def trial_ms(self) -> float:
        candidate = self.candidate(threads=1)
        return measure_round(candidate, candidate.first_run()[1]).median_ms

    def count_misses(self, budget: Budget) -> int:
        result = self.experiment.evaluate(self._edgewise.plan(self.network, self._precision))
        return round((1 - float(result["metrics"]["top1"])) * len(budget.labels))


@dataclass
class Theirs:
    experiment: Experiment
    network: Network
    peer: str
    name: str  # also the recipe that the peer's session is given
    model: Callable[[], Path]  # makes the file, unless it is cached

    @property
    def folder(self) -> Path:
        packages = ("onnxruntime", "nncf", "pnnx")  # which make the files
        versions = "-".join([peer_candidate.version(self.peer), *map(metadata.version, packages)])
        return _for_this_cpu(self.network.folder) / f"{self.peer}-{versions}" / self.name

    @cached_property
    def _model(self) -> Path:
        return self.model()

    def candidate(self, threads: int) -> PeerCandidate:
        return PeerCandidate(self.peer, self.network, self.name, self._model, threads)

    def trial_ms(self) -> float:
        with closing(self.candidate(threads=1)) as candidate:
            return peer_candidate.trial_ms(candidate, candidate.first_run()[1])

    def count_misses(self, budget: Budget) -> int:
        task, folder = self.experiment.task, self.experiment.scratch / "peer"
        assert isinstance(task, TensorTask)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        with closing(self.candidate(threads=1)) as candidate:
            candidate.first_run()
            return budget.count_misses(partial(candidate.infer, folder=folder), task.test_samples)


def _peer_families(experiment: Experiment, network: Network, peer: str) -> Iterator[Family]:
    def peer_model(variant: Variant) -> Path:
        return with_fixed_batch(experiment.peer_model(variant))

    files: dict[str, dict[str, Callable[[], Path]]] = {}  # by family, then by name
    variants = peers(experiment.task)
    for recipe in CONVERTED[peer]:
        if recipe != "nncf-transformer" or any(variant.recipe == "transformer" for variant in variants):
            files[recipe] = {recipe: cache(partial(peer_candidate.convert, peer, network, recipe))}
    for variant in variants if peer in READ_ONNX else ():
        family = (
            f"static {variant.recipe.partition('-')[2]}" if variant.recipe in ORT_STATIC else variant.name
        )
        files.setdefault(family, {})[variant.name] = partial(peer_model, variant)
    for models in files.values():
        yield [Theirs(experiment, network, peer, name, model) for name, model in models.items()]
        if peer == "openvino":
            # Its float layers default to bf16 or fp16 where the CPU has that, and either way may win.
            yield [
                Theirs(experiment, network, peer, "float" if name == "fp32" else f"{name} with fp32", model)
                for name, model in models.items()
            ]


def families(experiment: Experiment, network: Network, engine: str, recipes: list[str]) -> list[Family]:
    if engine == EDGEWISE:
        return [[Ours(experiment, network, recipe)] for recipe in recipes]
    return list(_peer_families(experiment, network, engine))
