"""Time import and compilation on graphs of 2,000 to 20,000 nodes.

Usage: python -m bench.compiler.scaling EDGEWISE
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SIZES = (2_000, 5_000, 10_000, 20_000)
CHANNELS = 8
Nodes = list[onnx.NodeProto]


def residual_blocks(count: int) -> Nodes:
    nodes = []
    for i in range(count // 4):
        nodes += [
            helper.make_node("Conv", [f"t{i}", "w"], [f"conv{i}"]),
            helper.make_node("BatchNormalization", [f"conv{i}", "c", "c", "c", "c"], [f"norm{i}"]),
            helper.make_node("Add", [f"norm{i}", f"t{i}"], [f"sum{i}"]),
            helper.make_node("Relu", [f"sum{i}"], [f"t{i + 1}"]),
        ]
    return nodes


def one_wide_layer(count: int) -> Nodes:
    nodes = [helper.make_node("Conv", ["t0", "w"], [f"branch{i}"]) for i in range(count - 1)]
    return [*nodes, helper.make_node("Concat", [node.output[0] for node in nodes], ["all"], axis=1)]


def shape_arithmetic(count: int) -> Nodes:
    nodes = []
    for i in range(count // 4):
        nodes += [
            helper.make_node("Shape", [f"t{i}"], [f"shape{i}"]),
            helper.make_node("Transpose", [f"t{i}"], [f"transposed{i}"], perm=[0, 2, 3, 1]),
            helper.make_node("Tanh", [f"transposed{i}"], [f"tanh{i}"]),
            helper.make_node("Reshape", [f"tanh{i}", f"shape{i}"], [f"t{i + 1}"]),
        ]
    return nodes


def compile_seconds(program: str, nodes: Nodes, folder: Path) -> float:
    """The minimum CPU time of three runs."""
    weights = [
        numpy_helper.from_array(np.ones((CHANNELS, CHANNELS, 1, 1), np.float32), "w"),
        numpy_helper.from_array(np.ones(CHANNELS, np.float32), "c"),
    ]
    image = helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, [1, CHANNELS, 4, 4])
    result = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = helper.make_graph(nodes, "scaling", [image], [result], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx")
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [program, "compile", str(folder / "model.onnx"), "-o", str(folder / "model.ewp")]
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> None:
    makers: list[Callable[[int], Nodes]] = [residual_blocks, one_wide_layer, shape_arithmetic]
    print(f"{'microseconds/node':<20}" + "".join(f"{size:>8}" for size in SIZES))
    with tempfile.TemporaryDirectory(prefix="edgewise-scaling-") as folder:
        for make in makers:
            costs = (1e6 * compile_seconds(sys.argv[1], make(size), Path(folder)) / size for size in SIZES)
            print(f"{make.__name__:<20}" + "".join(f"{cost:8.0f}" for cost in costs))


if __name__ == "__main__":
    main()
