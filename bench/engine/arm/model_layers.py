"""Traces whole layers under qemu, and prints their instructions and modelled cycles, beside ncnn's.

Nothing is timed. Run it with bench/model-arm-layers, which builds and installs what it needs.
"""

import itertools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.common import zoo
from bench.common.network import PRECISIONS, Network, Precision
from bench.common.program import Edgewise
from bench.common.repository import REPOSITORY
from bench.engine.arm import dual_issue, ncnn_worker
from bench.engine.arm.model_kernels import ARCHITECTURES, mca_cycles, print_table
from bench.engine.arm.trace import Block, disassemble, emulator, trace
from bench.engine.peers import ncnn

BUILD = REPOSITORY / "build"
SIDE = 28
# Each layer has its output channels, window size and groups. A block's output is added to its input.
NETWORKS = {
    "inverted_residual": ((192, 1, 1), (192, 3, 192), (32, 1, 1)),
    "basic_block": ((64, 3, 1), (64, 3, 1)),
}
# By the name of the model. qemu 7 has no Cortex-A55, so a Cortex-A76 takes its MIDR.
CPUS = {
    "cortex-a53": "cortex-a53",
    "cortex-a55": "cortex-a76,midr=0x411fd050",
    "cortex-a72": "cortex-a72",
    "neoverse-n1": "neoverse-n1",
}
# The first pattern that matches a function's symbol gives its stage.
STAGES = {
    "GEMM": r"LaneTile|PairTile|finish_narrow|kernels4gemm",
    "depthwise": r"kernels.*([Dd]epthwise|zip_rows|SlidingWindow)",
    "Winograd": r"kernels.*Winograd",
    "requantize": r"kernels.*Requantiz",
    "other": "",
}
WINDOWS, WINDOW = 16, 3000  # the stretches of a stage's instructions that are modelled


@dataclass(frozen=True)
class Cost:
    instructions: int
    cycles: float


def write_network(name: str) -> Network:
    random = np.random.default_rng(0)
    shape = (1, NETWORKS[name][-1][0], SIDE, SIDE)
    nodes, weights, x, inputs = [], [], "x", shape[1]
    for index, (outputs, size, groups) in enumerate(NETWORKS[name]):
        if index > 0:
            nodes.append(helper.make_node("Relu", [x], [x := f"relu{index}"]))
        values = random.normal(
            0, np.sqrt(2 * groups / inputs) / size, (outputs, inputs // groups, size, size)
        )
        weights += [
            numpy_helper.from_array(values.astype(np.float32), f"w{index}"),
            numpy_helper.from_array(random.normal(0, 0.1, outputs).astype(np.float32), f"b{index}"),
        ]
        operands = [x, f"w{index}", f"b{index}"]
        x, inputs = f"conv{index}", outputs
        nodes.append(
            helper.make_node(
                "Conv", operands, [x], kernel_shape=[size] * 2, pads=[size // 2] * 4, group=groups
            )
        )
    nodes.append(helper.make_node("Add", [x, "x"], ["y"]))
    ports = [[helper.make_tensor_value_info(port, onnx.TensorProto.FLOAT, shape)] for port in "xy"]
    graph = helper.make_graph(nodes, name, ports[0], ports[1], weights)
    path = BUILD / "arm-layers" / f"{name}.onnx"
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return zoo.prepare(path)


def cost_of(blocks: list[Block], core: str) -> Cost:
    """Evenly spaced stretches give the cycles per instruction."""
    opcodes = [opcode for block in blocks for opcode in block.opcodes]
    if not opcodes:
        return Cost(0, 0)
    starts = range(0, len(opcodes), max(len(opcodes) // WINDOWS, WINDOW))
    code = disassemble(tuple(opcode for start in starts for opcode in opcodes[start : start + WINDOW]))
    if core in dual_issue.CORES:
        cycles: float = dual_issue.issue_cycles(code, core)[-1]
    else:
        cycles = mca_cycles(code, ARCHITECTURES[0], core, iterations=1)
    return Cost(len(opcodes), len(opcodes) * cycles / len(code))


def edgewise_costs(network: Network, precision: Precision, core: str) -> list[Cost]:
    """One for each stage."""
    plan = Edgewise(BUILD / "release/bin/edgewise", "int8").plan(network, precision)
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as folder:
        sample, result = Path(folder, "x"), Path(folder, "y")
        network.sample()["x"].tofile(sample)
        command = [BUILD / "aarch64/bin/static_run_plan", plan, sample, result]
        blocks = trace(CPUS[core], command, "] edgewise_context_run", "] main")
        expected = network.expected()[0].ravel()
        error = np.linalg.norm(np.fromfile(result, np.float32) - expected) / np.linalg.norm(expected)
    if not error < (0.05 if precision == "int8" else 1e-4):
        raise SystemExit(
            f"error: {network.name} in {precision} on {core} has a relative error of {error:.2g}"
        )
    stage_of = {
        symbol: next(stage for stage, pattern in STAGES.items() if re.search(pattern, symbol))
        for symbol in {block.symbol for block in blocks}
    }
    return [cost_of([block for block in blocks if stage_of[block.symbol] == stage], core) for stage in STAGES]


def ncnn_cost(network: Network, precision: Precision, core: str) -> Cost:
    """That of its quickest recipe. Python's own instructions lie below the libraries, and are left out."""
    packages = f"PYTHONPATH={BUILD / 'aarch64-ncnn'}"
    worker = ["-E", packages, str(BUILD / "aarch64-python/bin/python3"), "-P", ncnn_worker.__file__]
    libraries = int(subprocess.check_output([*emulator(CPUS[core]), *worker]))
    costs = []
    for recipe in ncnn.RECIPES[precision]:
        command = [*worker, ncnn.convert(network, recipe), NETWORKS[network.name][-1][0], SIDE]
        costs.append(cost_of(trace(CPUS[core], command, ncnn_worker.START, ncnn_worker.END, libraries), core))
    return min(costs, key=lambda cost: cost.cycles)


def row(network: Network, precision: Precision, core: str) -> list[str]:
    def totals(costs: list[Cost]) -> str:
        return f"{sum(c.cycles for c in costs) / 1e6:.2f} ({sum(c.instructions for c in costs) / 1e6:.2f})"

    costs = edgewise_costs(network, precision, core)
    shares = [f"{c.cycles / sum(each.cycles for each in costs):.0%}" if c.cycles else "" for c in costs]
    # Under qemu, /proc/cpuinfo does not name the core, so ncnn may miss its in-order kernels.
    peer = "" if core in dual_issue.CORES else totals([ncnn_cost(network, precision, core)])
    return [network.name, precision, core, totals(costs), peer, *shares]


def main() -> None:
    rows = [row(*case) for case in itertools.product(map(write_network, NETWORKS), PRECISIONS, CPUS)]
    print("Millions of modelled cycles, in brackets millions of instructions, and edgewise's cycles by stage")
    print_table(["Network", "Precision", "Core", "edgewise", "ncnn", *STAGES], rows)


if __name__ == "__main__":
    main()
