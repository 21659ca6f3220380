"""Check edgewise's outputs on the zoo, then time it beside its peers. Start it with bench/run."""

import argparse
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

from checks import check_network
from engines import ISAS, PRECISIONS, Edgewise, Engine
from peer_onnxruntime import OnnxRuntime
from timing import compare
from zoo import MODELS, Network

REPOSITORY = Path(__file__).resolve().parents[1]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--models", default=",".join(MODELS), help="default: %(default)s")
    parser.add_argument("--threads", type=int, default=1, help="for every engine (default 1)")
    parser.add_argument("--isa", choices=ISAS, help="limits edgewise alone; peers use all that the CPU has")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each engine (default 7)")
    parser.add_argument("--check-only", action="store_true", help="time nothing")
    parser.add_argument("--zoo", type=Path, default=REPOSITORY / "build/zoo", help="gets any missing models")
    parser.add_argument("--edgewise", type=Path, help="the program; default: run scripts/build")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return arguments


def run_script(script: str, *arguments: str | Path) -> None:
    if subprocess.run([REPOSITORY / script, *arguments], stdout=sys.stderr).returncode != 0:
        raise SystemExit(f"{script} failed")


def main() -> None:
    arguments = parse_arguments()
    logging.disable(logging.WARNING)  # ONNX Runtime's quantizer gives advice on every file
    models = [arguments.zoo.resolve() / f"{name}.onnx" for name in dict.fromkeys(arguments.models.split(","))]
    if missing := [model.stem for model in models if not model.exists()]:
        run_script("tools/export_zoo", arguments.zoo, *missing)
    if not arguments.edgewise:
        run_script("scripts/build")
    program = arguments.edgewise or REPOSITORY / "build/release/bin/edgewise"
    edgewise = Edgewise(program.resolve(), arguments.threads, arguments.isa)
    peers: list[Engine] = [OnnxRuntime(arguments.threads)]

    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
        networks = [Network.prepare(model, Path(folder) / model.stem) for model in models]
        setup = edgewise.execute("bench", edgewise.plan(networks[0], "fp32"), "--runs", 1)
        print(f"{setup['cpu']}; edgewise {setup['version']} on {setup['isa']}; threads: {setup['threads']}\n")
        if wrong := [network.name for network in networks if not check_network(edgewise, network)]:
            raise SystemExit(f"wrong outputs: {', '.join(wrong)}")
        if arguments.check_only:
            return
        print("\nA ratio is the peer's time over ours: above 1, edgewise is faster.")
        for precision in PRECISIONS:
            compare(edgewise, peers, networks, precision, arguments.rounds)


if __name__ == "__main__":
    main()
