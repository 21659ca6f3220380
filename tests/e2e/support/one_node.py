"""Models of one node with random attributes, and their comparison with another engine."""

import os
from dataclasses import dataclass, field

import numpy as np
import onnx
from harness import assert_close, port, reference
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SEEDS = range(int(os.environ.get("EDGEWISE_SEEDS", "12")))  # for each operator; raise it for a longer search


class Dice:
    """Seeded choices, as plain Python values."""

    def __init__(self, seed):
        self.numpy = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.numpy.integers(len(choices))]

    def flag(self):
        return self.pick(0, 1)

    def number(self, low, high):
        return int(self.numpy.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def array(self, *shape, dtype=np.float32):
        """Integers come from a narrow range, so that some are equal."""
        if np.issubdtype(dtype, np.floating):
            return self.numpy.standard_normal(shape).astype(dtype)
        return self.numpy.integers(0 if np.dtype(dtype).kind in "ub" else -3, 4, shape).astype(dtype)


@dataclass
class Fed:
    """An input that only the run knows. The first always is, and the others are weights unless wrapped."""

    array: np.ndarray


@dataclass
class OneNode:
    op_type: str
    opset: int
    inputs: list  # None for an absent one
    attributes: dict = field(default_factory=dict)
    outputs: int = 1

    def build(self, channels_last=False):
        """The model and its feeds. With `channels_last`, the first input comes through a Transpose."""
        names = ["" if value is None else f"in{i}" for i, value in enumerate(self.inputs)]
        given = {name: value for name, value in zip(names, self.inputs, strict=True) if name}
        feeds = {"in0": given.pop("in0")}
        feeds |= {name: value.array for name, value in given.items() if isinstance(value, Fed)}
        weights = [numpy_helper.from_array(np.asarray(v), k) for k, v in given.items() if k not in feeds]
        nodes = []
        if channels_last and (rank := feeds["in0"].ndim) > 2:
            feeds["in0"], names[0] = np.ascontiguousarray(np.moveaxis(feeds["in0"], 1, -1)), "turned"
            nodes.append(
                helper.make_node("Transpose", ["in0"], ["turned"], perm=[0, rank - 1, *range(1, rank - 1)])
            )
        results = [f"out{i}" for i in range(self.outputs)]
        nodes.append(helper.make_node(self.op_type, names, results, **self.attributes))
        ports = [port(name, array.shape, array.dtype) for name, array in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(nodes, "test", ports, outputs, weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds

    def check(self, edgewise, seed, oracle=reference):
        """Compares its run with the oracle's, and then both engines' runs of its fp32 variant."""
        model, feeds = self.build(channels_last=seed % 2)
        expected = oracle(model, feeds)
        edgewise("quantize", edgewise.save(model), "--recipe", "fp32", "-o", "variant.onnx")
        variant = edgewise.folder / "variant.onnx"
        onnx.checker.check_model(variant, full_check=True)
        for outputs in (
            edgewise.run(model, feeds, "--threads", 1 + seed // 2 % 2),
            reference(variant, feeds),
            edgewise.run(variant, feeds),
        ):
            for ours, theirs in zip(outputs, expected, strict=True):
                if np.issubdtype(theirs.dtype, np.floating):
                    assert_close(ours, theirs)
                else:
                    np.testing.assert_array_equal(ours, theirs, strict=True)

    def error(self, edgewise, status):
        """The one line of error that running it gives."""
        model, feeds = self.build()
        flags = []
        for name, array in feeds.items():
            np.save(edgewise.folder / f"{name}.npy", array)
            flags += ["--input", f"{name}={name}.npy"]
        return edgewise.fails("run", edgewise.save(model), *flags, "--output-dir", "outputs", status=status)


def onnx_reference(model, feeds):
    """The oracle for what ONNX Runtime lacks."""
    return ReferenceEvaluator(model).run(None, feeds)
