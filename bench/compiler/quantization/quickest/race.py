"""Times every engine's finalists on one classifier, in interleaved rounds."""

from dataclasses import dataclass, field
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from bench.common.cache import CACHE_VERSION, cached_folder
from bench.common.network import Failure, Network
from bench.common.samples import write_samples
from bench.compiler.quantization.experiment import Experiment
from bench.compiler.quantization.float_models import with_fixed_batch
from bench.compiler.quantization.quickest.budget import Budget
from bench.compiler.quantization.quickest.contenders import Contender, families
from bench.compiler.quantization.quickest.selection import Finding, select
from bench.compiler.quantization.task import TensorTask, load_samples
from bench.engine.report import EDGEWISE
from bench.engine.timing import run_rounds

THREAD_COUNTS = (1, 2)
HOPELESS = 2  # times the trial of another peer's finalist. Neither noise nor a second thread makes that up


@dataclass(frozen=True)
class Settings:
    peers: list[str]
    recipes: list[str]  # edgewise's
    rounds: int  # with none, the finalists are only chosen
    choose_again: bool


@dataclass
class Timing:
    finalist: Finding
    threads: int
    ms: float


@dataclass
class Race:
    model: str
    findings: list[Finding] = field(default_factory=list)
    timings: list[Timing] = field(default_factory=list)

    def quickest(self, threads: int, ours: bool) -> Timing:
        timings = (t for t in self.timings if (t.threads, t.finalist.engine == EDGEWISE) == (threads, ours))
        return min(timings, key=lambda timing: timing.ms)

    def speedup(self, threads: int) -> float:
        return self.quickest(threads, ours=False).ms / self.quickest(threads, ours=True).ms


def _network(task: TensorTask) -> Network:
    """The task as the workers see it: with its own calibration samples, and a test sample to time."""

    def fill(staging: Path) -> None:
        samples = [task.test_samples[0], *load_samples(task.calibration)]
        arrays = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
        write_samples(network.model, staging, arrays)

    network = Network(with_fixed_batch(task.model), task.folder / f"quickest-v{CACHE_VERSION}")
    cached_folder(network.data, fill)
    return network


def run_race(experiment: Experiment, settings: Settings) -> Race:
    task, race = experiment.task, Race(experiment.name)
    assert isinstance(task, TensorTask)
    network, budget = _network(task), Budget(task.labels, experiment.reference.reshape(len(task.labels), -1))
    finalists: dict[str, tuple[Contender, Finding]] = {}
    limit = inf
    for engine in (*settings.peers, EDGEWISE):
        contenders = families(experiment, network, engine, settings.recipes)
        slowest = inf if engine == EDGEWISE else limit
        chosen, findings = select(engine, contenders, budget, slowest, settings.choose_again)
        limit = min([limit, *(HOPELESS * (finding.trial_ms or inf) for _, finding in chosen)])
        finalists |= {f"{engine}, {contender.name}": (contender, finding) for contender, finding in chosen}
        race.findings += findings
    sides = {finding.engine == EDGEWISE for _, finding in finalists.values()}
    if len(sides) < 2:
        raise Failure(f"no variant of {'a peer' if True in sides else EDGEWISE} keeps the budget")

    for threads in THREAD_COUNTS if settings.rounds else ():
        engines = {name: partial(contender.candidate, threads) for name, (contender, _) in finalists.items()}
        # The finalists have been scored, so the looser check of their outputs is enough.
        for name, result in run_rounds(engines, network, "int8", settings.rounds).items():
            if result.failure:  # to go on without a finalist would flatter the other side
                raise Failure(f"{name}: {result.failure}")
            race.timings.append(Timing(finalists[name][1], threads, result.ms))
    return race
