"""Scores edgewise's recipes on trained models, beside the quantizers of ONNX Runtime and NNCF."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from bench.common.program import Program
from bench.common.repository import REPOSITORY, run_script
from bench.compiler.quantization import calibration
from bench.compiler.quantization.experiment import Experiment
from bench.compiler.quantization.latency import time_plans
from bench.compiler.quantization.models import CLASSIFIERS, HUB, MODELS, prepared_task
from bench.compiler.quantization.quickest import report as quickest_report
from bench.compiler.quantization.quickest.contenders import CONVERTED, OUR_RECIPES
from bench.compiler.quantization.quickest.race import Race, Settings, run_race
from bench.compiler.quantization.report import format_table, summarize
from bench.compiler.quantization.row import Row
from bench.compiler.quantization.variants import INT8, Variant, variants_of

DEFAULT_SECTIONS = ["int8", "recipes", "peers", "qnn", "auto", "w4a8", "latency"]
SECTIONS = [*DEFAULT_SECTIONS, "calibration", "quickest"]


def names_from(choices: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")).difference(choices):
            raise argparse.ArgumentTypeError(f"no {min(unknown)!r}; choose from {', '.join(choices)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/quantization", description=__doc__)
    add = parser.add_argument
    add("data", type=existing_path, help="holds models/, imagenet/, cifar10/, coco/, text/ and librispeech/")
    add("--edgewise", type=existing_path, help="the program; default: run scripts/build")
    add("--baseline", type=existing_path, help="another build, whose int8 plans are timed too")
    add("--models", type=names_from(MODELS), help=f"default: {', '.join(MODELS)}")
    add(
        "--sections",
        type=names_from(SECTIONS),
        help=f"of {', '.join(SECTIONS)}; default: all but the last two",
    )
    add("--recipes", metavar="A,B", help="score these recipes on each model, and only the sections named")
    add("--target", help="the target of --recipes")
    add("--full", action="store_true", help="score every variant; add intervals and scores in ONNX Runtime")
    add("--threads", type=int, default=2, help="to quantize and score (default 2); latency is on one thread")
    add("--cache", type=Path, default=HUB / "quantization", help="default: build/hub/quantization")
    add("--json", type=Path, metavar="FILE", help="also write every row here")
    add = parser.add_argument_group("the section quickest").add_argument
    add("--engines", type=names_from(CONVERTED), default=list(CONVERTED), help="default: %(default)s")
    add("--candidates", default=",".join(OUR_RECIPES), help="edgewise's recipes; default: %(default)s")
    add("--rounds", type=int, default=3, help="timing rounds (default 3); 0 only fills the caches")
    add("--choose-again", action="store_true", help="repeat the trials that order each engine's variants")
    arguments = parser.parse_args()
    if arguments.target and not arguments.recipes:
        parser.error("--target needs --recipes")
    arguments.sections = arguments.sections or ([] if arguments.recipes else DEFAULT_SECTIONS)
    only_quickest = arguments.sections == ["quickest"] and not arguments.recipes
    arguments.models = arguments.models or (CLASSIFIERS if only_quickest else list(MODELS))
    if arguments.baseline and "latency" not in arguments.sections:
        parser.error("--baseline needs the section latency")
    return arguments


@contextmanager
def reporting_failure(rows: list[Row], model: str, step: str) -> Iterator[None]:
    """Turns a failure into a row. ONNX Runtime's errors have no common base but Exception."""
    print(f"{model}: {step}", file=sys.stderr, flush=True)
    try:
        yield
    except Exception as error:
        rows.append(Row(model, step, error=" ".join(str(error).split()) or repr(error)))
        print(f"{model}: {step} failed: {error}", file=sys.stderr, flush=True)


def add_latency(row: Row, experiment: Experiment, baseline: Path | None) -> None:
    experiments = [experiment]
    if baseline:
        program = Program(baseline, cache=experiment.scratch / "baseline-cache")
        experiments.append(replace(experiment, edgewise=program, full=False))
    row.latency_ms, *others = time_plans([(each.edgewise, each.int8_plan()) for each in experiments])
    row.baseline_latency_ms = others[0] if others else None


def measure_variants(experiment: Experiment, arguments: argparse.Namespace) -> list[Row]:
    name, sections, rows = experiment.name, arguments.sections, [experiment.float_row]
    variants = variants_of(name, experiment.task, sections)
    if arguments.recipes:
        variants += [Variant("edgewise", recipe, arguments.target) for recipe in arguments.recipes.split(",")]
    for variant in dict.fromkeys(variants):
        with reporting_failure(rows, name, variant.name):
            rows.append(experiment.measure(variant))
        if variant == INT8 and "latency" in sections and not rows[-1].error:
            with reporting_failure(rows, name, "latency"):
                add_latency(rows[-1], experiment, arguments.baseline)
    if "calibration" in sections and name in calibration.MODELS:
        with reporting_failure(rows, name, "calibration"):
            rows += calibration.measure_calibration(experiment)
    return rows


def main() -> None:
    arguments = parse_arguments()
    if not arguments.edgewise:
        run_script("scripts/build")
    if "quickest" in arguments.sections and "litert" in arguments.engines:
        run_script("bench/engine/peers/convert_litert")  # installs now, as a conversion has a time limit
    program = arguments.edgewise or REPOSITORY / "build/release/bin/edgewise"
    rows: list[Row] = []
    races: list[Race] = []
    candidates = list(dict.fromkeys(arguments.candidates.split(",")))
    settings = Settings(arguments.engines, candidates, max(0, arguments.rounds), arguments.choose_again)
    for name in arguments.models:
        with (
            tempfile.TemporaryDirectory(prefix="edgewise-bench-") as scratch,
            reporting_failure(rows, name, "float"),
        ):
            edgewise = Program(program, cache=Path(scratch, "cache"))
            task = prepared_task(name, arguments.data, arguments.cache.resolve(), edgewise)
            experiment = Experiment(name, task, edgewise, arguments.threads, arguments.full, Path(scratch))
            rows += measure_variants(experiment, arguments)
            if "quickest" in arguments.sections and name in CLASSIFIERS:
                with reporting_failure(rows, name, "quickest"):
                    races.append(run_race(experiment, settings))
    print(*format_table(rows), *summarize([row for row in rows if row.model in CLASSIFIERS]), sep="\n")
    if races:
        print(f"\n{quickest_report.as_markdown(races)}")
    if arguments.json:
        results = {"threads": arguments.threads, "rows": [asdict(row) for row in rows]}
        if races:
            results["quickest"] = quickest_report.as_json(races)
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    if any(row.error for row in rows):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
