"""Prints the share of peak at which llvm-mca expects each Arm matrix kernel's inner loop to run.

The loops are read from the compiled objects. The peak is the rate of the loop's multiplications alone, on the
same model of a core, with every load hitting L1. The results are modelled, and not measured.
Run it with bench/model-arm-kernels, which builds the objects first.
"""

import re
import subprocess
import sys
from dataclasses import dataclass

from bench.common.repository import REPOSITORY

ITERATIONS = 200


@dataclass(frozen=True)
class Architecture:
    preset: str
    tools: str
    triple: str
    features: str
    cores: tuple[str, ...]


@dataclass(frozen=True)
class Dot:
    """One of the structs of that name in src/engine/kernels/arm."""

    label: str
    mnemonic: str
    columns: int  # of each vector of weights
    macs: int  # of each instruction
    absent_from: tuple[str, ...] = ()


ARCHITECTURES = (
    Architecture(
        "aarch64",
        "aarch64-linux-gnu-",
        "aarch64",
        "+neon",
        ("cortex-a53", "cortex-a55", "cortex-a72", "neoverse-n1", "neoverse-n2", "neoverse-v1"),
    ),
    # LLVM has no model of the Cortex-A7: that name selects the A8's, which llvm-mca cannot run.
    Architecture("armv7", "arm-linux-gnueabihf-", "thumbv7", "+neon", ("cortex-a9", "cortex-a57")),
)
ARMV8_0 = ("cortex-a53", "cortex-a72")
DOTS = {
    "Fmla": Dot("fp32 fmla", "fmla", 4, 4),
    "FmlaHalf": Dot("fp16 fmla", "fmla", 8, 8, ARMV8_0),
    "Smlal": Dot("int16 smlal", "smlal", 8, 4),
    "Sdot": Dot("int8 sdot", "sdot", 4, 16, ARMV8_0),
    "Usmmla": Dot("int8 usmmla", "usmmla", 4, 32, (*ARMV8_0, "cortex-a55", "neoverse-n1")),
    "Vmla": Dot("fp32 vmla", "vmla", 4, 4),
    "Vmlal": Dot("int16 vmlal", "vmlal", 8, 4),
}
TILE = re.compile(r"Tile<[^,]*::(\w+), (\d+), (\d+)>::run")
BRANCH = re.compile(r"(?:b\.?(?:ne|eq|hi|ls|cs|cc|gt|ge|lt|le)|cbn?z|b)(?:\.[nw])?\s+(?:\w+, )?([0-9a-f]+) <")


def inner_loop(function: str, dot: Dot) -> list[str]:
    """The branch-free loop body that has the most multiplications, without its closing branch."""
    code = [(int(at, 16), text) for at, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", function, re.MULTILINE)]
    loops = []
    for end, text in code:
        branch = BRANCH.match(text)
        if branch and int(branch[1], 16) < end:
            body = [line for at, line in code if int(branch[1], 16) <= at < end]
            if not any(BRANCH.match(line) for line in body):
                loops.append([re.split(r"//|@", line)[0] for line in body])
    return max(loops, key=lambda loop: len(multiplications(loop, dot)))


def multiplications(loop: list[str], dot: Dot) -> list[str]:
    return [line for line in loop if line.startswith(dot.mnemonic)]


def tallest_tiles(architecture: Architecture) -> list[tuple[Dot, str, list[str]]]:
    """Each kernel's full tile, as its Dot, its size and its inner loop."""
    folder = (
        REPOSITORY / "build" / architecture.preset / "src/engine/kernels/CMakeFiles/edgewise_kernels.dir/arm"
    )
    command = [architecture.tools + "objdump", "--disassemble", "--demangle", "--no-show-raw-insn"]
    listing = subprocess.check_output([*command, folder / f"{architecture.preset}_gemm.cpp.o"], text=True)
    functions: dict[tuple[str, int], dict[int, str]] = {}
    for function in listing.split("\n\n"):
        if tile := TILE.search(function.partition("\n")[0]):
            functions.setdefault((tile[1], int(tile[3])), {})[int(tile[2])] = function
    tiles = []
    for name, vectors in sorted(functions, key=lambda key: (list(DOTS).index(key[0]), -key[1])):
        rows, dot = max(functions[name, vectors]), DOTS[name]
        tiles.append(
            (dot, f"{rows}x{vectors * dot.columns}", inner_loop(functions[name, vectors][rows], dot))
        )
    return tiles


def cycles(loop: list[str], architecture: Architecture, core: str) -> float:
    options = [f"-mtriple={architecture.triple}", f"-mcpu={core}", f"-mattr={architecture.features}"]
    command = ["llvm-mca-19", *options, f"-iterations={ITERATIONS}", "-all-views=false", "-summary-view"]
    done = subprocess.run(command, input="\n".join(loop) + "\n", capture_output=True, text=True)
    total = re.search(r"Total Cycles: *(\d+)", done.stdout)
    if not total or "error" in done.stderr:
        sys.exit(f"error: llvm-mca cannot model {core}:\n{done.stderr}")
    return int(total[1]) / ITERATIONS


def cell(dot: Dot, loop: list[str], architecture: Architecture, core: str) -> str:
    if core in dot.absent_from:
        return ""
    products = multiplications(loop, dot)
    taken = cycles(loop, architecture, core)
    return f"{cycles(products, architecture, core) / taken:.0%} ({len(products) * dot.macs / taken:.1f})"


def main() -> None:
    print("Modelled share of peak, and in brackets the multiply-adds for each cycle")
    for architecture in ARCHITECTURES:
        print(f"\n| {architecture.preset} | Tile | {' | '.join(architecture.cores)} |")
        print("|---" * (2 + len(architecture.cores)) + "|")
        for dot, size, loop in tallest_tiles(architecture):
            if any(
                re.search(r"\[sp\b", line) and line.startswith(("v", "str\tq", "ldr\tq")) for line in loop
            ):
                sys.exit(f"error: {dot.label} {size} spills a vector in its inner loop")
            cells = [cell(dot, loop, architecture, core) for core in architecture.cores]
            print(f"| {dot.label} | {size} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
