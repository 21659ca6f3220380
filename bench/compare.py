"""Check every engine's outputs on the zoo, then time edgewise beside its peers. Start it with bench/run."""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import goals
import peers
import zoo
from machine import cpu_name, measure_peak
from network import PRECISIONS, Failure, Network, Precision
from ours import Edgewise, OurEntrant, check_every_isa
from timing import Entrant, contest

import report
from report import OURS, Case

REPOSITORY = Path(__file__).resolve().parents[1]
JSON_SCHEMA = 1


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _one_of(choices: Sequence[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(choices)}")
        return text

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)

    def add_list(flag: str, parse: Callable[[str], object], default: Sequence[object]) -> None:
        parser.add_argument(
            flag,
            type=lambda text: list(dict.fromkeys(map(parse, text.split(",")))),
            default=list(default),
            metavar="A,B",
            help=f"default: {', '.join(map(str, default))}",
        )

    add_list("--models", str, zoo.ALL_MODELS)
    add_list("--engines", _one_of(list(report.TITLES)), list(report.TITLES))
    add_list("--precisions", _one_of(PRECISIONS), PRECISIONS)
    add_list("--threads", _count, goals.THREADS)
    parser.add_argument("--rounds", type=_count, default=5, help="turns for each engine (default 5)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure there")
    parser.add_argument("--zoo", type=Path, default=REPOSITORY / "build/zoo", help="gets any missing models")
    parser.add_argument("--edgewise", type=Path, help="the program; default: run scripts/build")
    parser.add_argument("--recipe", default="int8-max", help="edgewise's int8 recipe (default %(default)s)")
    parser.add_argument("--isa", help="limits edgewise alone; peers use all that the CPU has")
    parser.add_argument("--choose-again", action="store_true", help="try all of the peers' recipes afresh")
    parser.add_argument(
        "--check-only", action="store_true", help="check edgewise's kernel sets; time nothing"
    )
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if max(arguments.threads) > cores and not arguments.check_only:
        print(f"warning: more threads than the {cores} that can run at once here", file=sys.stderr)
    if arguments.edgewise and not (arguments.edgewise.is_file() and os.access(arguments.edgewise, os.X_OK)):
        parser.error(f"--edgewise: {arguments.edgewise} is not a program")
    if arguments.json and (arguments.json.is_dir() or not os.access(arguments.json.parent, os.W_OK)):
        parser.error(f"--json: {arguments.json} cannot be written")
    return arguments


def run_script(script: str, *arguments: str | Path) -> None:
    if subprocess.run([REPOSITORY / script, *arguments], stdout=sys.stderr).returncode != 0:
        raise SystemExit(f"{script} failed")


def check_only(edgewise: Edgewise, networks: Sequence[Network]) -> list[str]:
    """Gives the networks on which edgewise failed."""
    failed = []
    for network in networks:
        try:
            finding = check_every_isa(edgewise, network)
        except Failure as failure:
            finding = f"FAILED: {failure}"
            failed.append(network.name)
        print(f"{network.name:<20}{finding}", flush=True)
    return failed


class Benchmark:
    def __init__(
        self, arguments: argparse.Namespace, edgewise: Edgewise, networks: Sequence[Network]
    ) -> None:
        self._arguments, self._edgewise, self._networks = arguments, edgewise, networks
        self._peers = [engine for engine in arguments.engines if engine != OURS]
        self._peak = measure_peak()
        self._cases: list[Case] = []

    def run(self) -> list[str]:
        """Gives the networks on which edgewise failed."""
        arguments = self._arguments
        for network, peer, precision in itertools.product(self._networks, self._peers, arguments.precisions):
            with suppress(Failure):  # the contest meets it again, and reports it
                peers.trials(peer, network, precision, arguments.choose_again)
        print(self._heading(), flush=True)
        for precision in arguments.precisions:
            for threads in arguments.threads:
                cases = [self._measure(network, precision, threads) for network in self._networks]
                print(report.section(cases), flush=True)
            print(report.checks_section(cases), flush=True)
        print(goals.summary(self._cases, arguments.threads), end="")
        failed = (case.network for case in self._cases if OURS in case.results and not case.timed(OURS))
        return list(dict.fromkeys(failed))

    def _heading(self) -> str:
        versions = ", ".join(f"{report.TITLES[peer]} {peers.version(peer)}" for peer in self._peers)
        peak = "{fp32:.1f} GMAC/s in fp32 and {int8:.1f} in int8 ({int8_instructions})"
        return (
            f"- CPU: {cpu_name()}\n"
            f"- One core's peak: {peak.format(**self._peak) if self._peak else 'not measured'}\n"
            f"- edgewise's instruction set: {self._edgewise.isa or 'the best that the CPU has'}\n"
            f"- Peers: {versions or 'none'}\n"
        )

    def _enter(self, engine: str, network: Network, precision: Precision, threads: int) -> Entrant:
        if engine == OURS:
            return OurEntrant(self._edgewise, network, precision, threads)
        return peers.enter_at_its_best(engine, network, precision, threads)

    def _measure(self, network: Network, precision: Precision, threads: int) -> Case:
        print(
            f"{network.name}: timing {precision}, {report.thread_count(threads)}", file=sys.stderr, flush=True
        )
        engines = {
            name: partial(self._enter, name, network, precision, threads) for name in self._arguments.engines
        }
        results = contest(engines, network, precision, self._arguments.rounds)
        macs = zoo.macs(network)
        peak_ms = macs / (1e6 * self._peak[precision] * threads) if macs and self._peak else None
        self._cases.append(Case(network.name, precision, threads, peak_ms, results))
        if self._arguments.json:  # after each case, so that an interrupted run keeps what it has
            self._arguments.json.write_text(json.dumps(self._as_json(), indent=1) + "\n")
        return self._cases[-1]

    def _as_json(self) -> dict[str, Any]:
        return {
            "schema": JSON_SCHEMA,
            "cpu": cpu_name(),
            "peak_gmacs_per_s": self._peak,
            "isa_limit": self._edgewise.isa,
            "peers": {peer: peers.version(peer) for peer in self._peers},
            "cases": [case.as_json() for case in self._cases],
            "summary": goals.summary_json(self._cases, self._arguments.threads),
        }


def main() -> None:
    arguments = parse_arguments()
    models = [arguments.zoo.resolve() / f"{name}.onnx" for name in arguments.models]
    if missing := [model.stem for model in models if not model.exists()]:
        run_script("tools/export_zoo", arguments.zoo, *missing)
    if not arguments.edgewise and (OURS in arguments.engines or arguments.check_only):
        run_script("scripts/build", "release")
    program = arguments.edgewise or REPOSITORY / "build/release/bin/edgewise"
    edgewise = Edgewise(program.resolve(), arguments.recipe, arguments.isa)
    networks = [zoo.prepare(model) for model in models]
    failed = (
        check_only(edgewise, networks)
        if arguments.check_only
        else Benchmark(arguments, edgewise, networks).run()
    )
    if failed:
        raise SystemExit(f"edgewise failed on: {', '.join(failed)}")


if __name__ == "__main__":
    main()
