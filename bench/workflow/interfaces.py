"""Times what a caller waits for: the C API, `Session.run`, which wraps it, and whole commands."""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path

import edgewise

from bench.common import zoo
from bench.common.network import Network
from bench.common.ort import create_session
from bench.common.program import Edgewise
from bench.common.repository import REPOSITORY
from bench.workflow import commands

MODELS = ("streaming_gru", "mobilenet_v2", "lraspp_mobilenet", "smollm2_decode_nbits")
ROUNDS = 7
HEADINGS = (
    "Network",
    "Engine, ms",
    "C API, ms",
    "`Session.run`, ms",
    "Speedup",
    "`edgewise run`, ms",
    "Speedup",
)
# What a user of ONNX Runtime writes in place of `edgewise run`.
SCRIPT = """
import sys, numpy, onnxruntime
model, folder, *files = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, options)
feeds = {port.name: numpy.load(file) for port, file in zip(session.get_inputs(), files)}
for index, output in enumerate(session.run(None, feeds)):
    numpy.save(f"{folder}/peer_{index}.npy", output)
"""


def milliseconds(call: Callable[[], object]) -> float:
    """The mean of as many calls as take a tenth of a second."""
    count = max(1, int(0.1 / timeit.timeit(call, number=1)))
    return 1e3 * timeit.timeit(call, number=count) / count


def c_api_timer(program: Edgewise, plan: Path, network: Network, folder: Path) -> Callable[[], float]:
    inputs = [folder / file.with_suffix(".bin").name for file in network.sample_files()]
    for file, value in zip(inputs, network.sample().values(), strict=True):
        value.tofile(file)
    benchmark = program.program.parents[1] / "bench/c_api_benchmark"
    return lambda: float(subprocess.check_output([benchmark, plan, "0.1", *inputs]))


def measure(program: Edgewise, network: Network, folder: Path) -> list[str]:
    """The cells under HEADINGS."""
    plan, feeds, files = program.plan(network, "fp32"), network.sample(), network.sample_files()
    ours, theirs = edgewise.Session(plan, threads=1), create_session(network.model, 1, optimize=True)
    timers: list[Callable[[], float]] = [
        lambda: float(program.execute(1, "bench", plan, "--duration", 0.2)["latency_ms"]["median"]),
        c_api_timer(program, plan, network, folder),
        lambda: milliseconds(lambda: ours.run(feeds)),
        lambda: milliseconds(lambda: theirs.run(None, feeds)),
        lambda: milliseconds(lambda: program.execute(1, "run", plan, "--input", *files, "-o", folder)),
        lambda: milliseconds(
            lambda: subprocess.run([sys.executable, "-c", SCRIPT, network.model, folder, *files], check=True)
        ),
    ]
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
    engine, c_api, session, peer, command, script = map(min, zip(*rounds, strict=True))
    return [
        network.name,
        *(f"{ms:.3g}" for ms in (engine, c_api, session)),
        f"{peer / session:.2f}",
        f"{command:.3g}",
        f"{script / command:.1f}",
    ]


def print_table(headings: Sequence[str], names: str, row: Callable[[str, Path], list[str]]) -> None:
    """Prints a row for each name in a list, as soon as it is measured in a folder of its own."""
    if names:
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name in filter(None, names.split(",")):
        with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
            print(f"| {' | '.join(row(name, Path(folder)))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/interfaces", description=__doc__)
    parser.add_argument("--models", default=",".join(MODELS), help="to run; default: %(default)s")
    parser.add_argument(
        "--jobs", default=",".join(commands.JOBS), help="of the commands; default: %(default)s"
    )
    parser.add_argument("--zoo", type=Path, default=REPOSITORY / "build/zoo")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs.split(",")) - {"", *commands.JOBS}:
        parser.error(f"--jobs: no {min(unknown)!r}; choose from {', '.join(commands.JOBS)}")
    program = Edgewise(REPOSITORY / "build/release/bin/edgewise", "int8")

    def network(name: str) -> Network:
        return zoo.prepare(zoo.models(arguments.zoo, [name])[0], arguments.zoo)

    print_table(HEADINGS, arguments.models, lambda name, folder: measure(program, network(name), folder))
    print_table(
        commands.HEADINGS,
        arguments.jobs,
        lambda job, folder: commands.measure(program, network(commands.JOBS[job][0]), job, folder),
    )


if __name__ == "__main__":
    main()
