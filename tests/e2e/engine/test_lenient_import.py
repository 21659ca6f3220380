"""Nodes that the letter of the standard frowns on, or that name more than they use, and that engines run."""

import numpy as np
import pytest
from harness import assert_close, make_model, port, reference
from one_node import Dice, Fed, OneNode
from onnx import helper
from onnx.helper import make_node

X = Dice(0).array(2, 3, 5, 4)


def graph_of(nodes, outputs=("y",), weights=None):
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    return make_model(nodes, [port("x", X.shape)], results, weights)


def max_pool(values, indices):
    return make_node("MaxPool", ["x"], [values, indices], kernel_shape=[2, 2])


def in_function():
    model = graph_of([make_node("Pooled", ["x"], ["unread", "y"], domain="local")])
    body = [max_pool("a", "b")]
    model.functions.append(
        helper.make_function("local", "Pooled", ["x"], ["b", "a"], body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    return model


def in_branch():
    results = [port("b", None, np.int64), port("a", None)]
    branch = helper.make_graph([max_pool("a", "b")], "branch", [], results)
    node = make_node("If", ["flag"], ["unread", "y"], then_branch=branch, else_branch=branch)
    return graph_of([node], weights={"flag": np.array(True)})


UNREAD = {
    "indices": graph_of([max_pool("y", "unread")]),
    "dead reader": graph_of([max_pool("y", "indices"), make_node("Neg", ["indices"], ["unread"])]),
    "function": in_function(),
    "branch": in_branch(),
    "mask": graph_of([make_node("Dropout", ["x"], ["y", "unread"])]),
    "mean": graph_of(
        [make_node("LayerNormalization", ["x", "w"], ["a", "b", "y"])], weights={"w": X[0, 0, 0]}
    ),
    "parts": graph_of([make_node("Split", ["x"], ["a", "y", "b"], axis=1)]),
}


@pytest.mark.parametrize("case", UNREAD)
def test_an_output_that_nothing_reads(edgewise, case):
    assert_close(edgewise.run(UNREAD[case], [X])[0], reference(UNREAD[case], [X])[0])
    (report,) = edgewise.json("inspect", "model.onnx", "--target", "cpu")["models"]
    assert (report["target"]["fits"], report["partial"]) == ("yes", [])


@pytest.mark.parametrize("output", ["indices", "negated"])
def test_indices_that_are_read_are_refused(edgewise, output):
    model = graph_of([max_pool("y", "indices"), make_node("Neg", ["indices"], ["negated"])], ["y", output])
    assert "output 1, 'indices'" in edgewise.fails("compile", edgewise.save(model), "-o", "a.ewp", status=3)


def test_unread_statistics_still_mean_training(edgewise):
    node = OneNode("BatchNormalization", 9, [X, *[np.ones(3, np.float32)] * 4], outputs=5)
    assert "training" in node.error(edgewise, status=3)


@pytest.mark.parametrize(
    ("op", "opset", "attributes"),
    [
        ("MaxPool", 17, {}),
        ("AveragePool", 11, {}),
        ("AveragePool", 11, {"count_include_pad": 1}),
        ("AveragePool", 19, {"count_include_pad": 1}),
        ("LpPool", 18, {}),
    ],
)
@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [7, 7], "strides": [7, 7]},
        {"kernel_shape": [2, 7], "strides": [2, 3], "pads": [0, 1, 0, 0]},
        {"kernel_shape": [6, 3], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [6, 2], "strides": [1, 1]},
        {"kernel_shape": [2, 7], "strides": [2, 2], "ceil_mode": 1},
    ],
)
def test_a_window_larger_than_its_input(edgewise, op, opset, attributes, window):
    model, feeds = OneNode(op, opset, [X], attributes | window).build()
    assert_close(edgewise.run(model, feeds)[0], reference(model, feeds)[0])


def test_a_window_that_leaves_a_negative_size_is_refused(edgewise):
    assert "does not fit" in OneNode("MaxPool", 17, [X], {"kernel_shape": [7, 2]}).error(edgewise, status=2)


DILATED = {"kernel_shape": [4, 2], "dilations": [2, 1], "strides": [3, 1]}
LENGTHS = np.int64([3, 0])
NODES = [
    OneNode("MaxPool", 17, [X], DILATED),
    OneNode("AveragePool", 19, [X], DILATED | {"count_include_pad": 1}),
    OneNode("MaxPool", 17, [X[None]], {"kernel_shape": [4, 2, 5], "strides": [2, 2, 2]}),
    OneNode("ReduceSum", 13, [X, [3, 1, -1]], {"keepdims": 0}),
    OneNode("ReduceMean", 13, [X], {"axes": [2, 2]}),
    OneNode("ReduceL2", 18, [X, [0, -4]]),
    OneNode("Squeeze", 13, [X[:1, :, :1], [0, 2, -4]]),
    OneNode("MeanVarianceNormalization", 13, [X], {"axes": [3, 3]}),
    OneNode("OneHot", 9, [np.int64([-1, -3, -4, 3, 1]), np.int64(3), np.float32([2, 5])]),
    OneNode("ImageScaler", 8, [X], {"scale": 0.5, "bias": [1.0, -2.0, 3.0]}),
    OneNode("ReverseSequence", 10, [X, LENGTHS], {"batch_axis": 0, "time_axis": 1}),
    OneNode("ReverseSequence", 10, [X, Fed(LENGTHS)], {"batch_axis": 0, "time_axis": 1}),
    OneNode("ReverseSequence", 10, [X, np.int64([2, 1, 2])]),
]


@pytest.mark.parametrize("node", NODES, ids=lambda node: node.op_type)
def test_against_onnx_runtime(edgewise, node):
    node.check(edgewise, seed=1)


@pytest.mark.parametrize("lengths", [np.int64([1, 3, 1]), np.int64([1, -1, 1]), np.int64([1, 1])])
@pytest.mark.parametrize("given", [np.asarray, Fed])
def test_lengths_that_do_not_fit_are_refused(edgewise, lengths, given):
    assert "'out0'" in OneNode("ReverseSequence", 10, [X, given(lengths)]).error(edgewise, status=2)
