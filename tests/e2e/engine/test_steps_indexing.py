"""Ranking, running totals, gathering and scattering, with random attributes."""

import numpy as np
import pytest
from one_node import SEEDS, Dice, Fed, OneNode, onnx_reference


def any_array(d, dtypes=(np.float32, np.float64, np.int32, np.int64)):
    return d.array(*d.numbers(d.number(1, 4), 1, 5), dtype=d.pick(*dtypes))


@pytest.mark.parametrize("seed", SEEDS)
def test_top_k(edgewise, seed):
    d = Dice(seed)
    x = any_array(d)
    axis = d.axis(x.ndim)
    k = np.array([d.number(1, x.shape[axis])])
    OneNode("TopK", 11, [x, k], dict(axis=axis, largest=d.flag()), outputs=2).check(edgewise, seed)


def test_top_k_with_k_as_an_attribute(edgewise):
    OneNode("TopK", 9, [Dice(0).array(40, 1000)], dict(k=7), outputs=2).check(edgewise, 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_arg_max_and_min(edgewise, seed):
    d = Dice(seed)
    x = any_array(d, (np.float32, np.int32))
    attributes = dict(axis=d.axis(x.ndim), keepdims=d.flag(), select_last_index=d.flag())
    OneNode(d.pick("ArgMax", "ArgMin"), 13, [x], attributes).check(edgewise, seed)


def test_nan_ranks_highest_and_zeros_are_equal(edgewise):
    node = OneNode(
        "TopK", 11, [np.float32([-0.0, np.inf, -np.nan, 0, -np.inf, -1]), np.array([6])], outputs=2
    )
    assert list(edgewise.run(*node.build())[1]) == [2, 1, 0, 3, 5, 4]


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_hardmax(edgewise, opset, axis):
    OneNode("Hardmax", opset, [Dice(0).array(3, 4, 5).round()], dict(axis=axis)).check(edgewise, axis)


@pytest.mark.parametrize("seed", SEEDS)
def test_running_totals(edgewise, seed):
    d = Dice(seed)
    x = any_array(d)
    op_type, opset = d.pick(("CumSum", 11), ("CumProd", 26))
    attributes = dict(exclusive=d.flag(), reverse=d.flag())
    OneNode(op_type, opset, [x, np.array(d.axis(x.ndim))], attributes).check(edgewise, seed)


def element_indices(d, x, axis):
    shape = [d.number(1, n) for n in x.shape]
    shape[axis] = d.number(1, 7)
    return d.numpy.integers(-x.shape[axis], x.shape[axis], shape).astype(d.pick(np.int32, np.int64))


def tuple_indices(d, x, batch_axes):
    leading = [*x.shape[:batch_axes], *d.numbers(d.number(0, 2), 1, 4)]
    sizes = x.shape[batch_axes : d.number(batch_axes + 1, x.ndim)]
    return np.stack([d.numpy.integers(-n, n, leading) for n in sizes], -1)


@pytest.mark.parametrize("seed", SEEDS)
def test_gather_elements(edgewise, seed):
    d = Dice(seed)
    x = any_array(d, (np.float32, np.int64, np.uint8, np.bool_))
    axis = d.axis(x.ndim)
    OneNode("GatherElements", 13, [x, Fed(element_indices(d, x, axis))], dict(axis=axis)).check(
        edgewise, seed
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_gather_nd(edgewise, seed):
    d = Dice(seed)
    x = any_array(d, (np.float32, np.int64, np.uint8))
    batch_axes = d.number(0, x.ndim - 1)
    OneNode("GatherND", 13, [x, Fed(tuple_indices(d, x, batch_axes))], dict(batch_dims=batch_axes)).check(
        edgewise, seed
    )


@pytest.mark.parametrize("op_type", ["ScatterElements", "ScatterND"])
@pytest.mark.parametrize("seed", SEEDS)
def test_scatter(edgewise, seed, op_type):
    d = Dice(seed)
    x = any_array(d)
    attributes = dict(reduction=d.pick("none", "add", "mul", "max", "min"))
    if op_type == "ScatterND":
        indices = tuple_indices(d, x, 0)
        shape = indices.shape[:-1] + x.shape[indices.shape[-1] :]
    else:
        attributes["axis"] = d.axis(x.ndim)
        indices = element_indices(d, x, attributes["axis"])
        shape = indices.shape
    OneNode(op_type, 18, [x, Fed(indices), Fed(d.array(*shape, dtype=x.dtype))], attributes).check(
        edgewise, seed
    )


X = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    "node",
    [
        OneNode("TopK", 11, [X, np.array([0])], outputs=2),
        OneNode("CumSum", 14, [X[:0], np.array(0)]),
        OneNode("ScatterND", 18, [X, Fed(np.zeros((0, 1), np.int64)), Fed(X[:0])]),
    ],
)
def test_empty_tensors(edgewise, node):
    node.check(edgewise, 0, onnx_reference)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (OneNode("TopK", 11, [X, np.array([4])], outputs=2), "cannot take 4 elements"),
        (OneNode("GatherElements", 13, [X, Fed(np.array([[2]]))]), "out of range"),
        (OneNode("GatherElements", 13, [X, Fed(np.zeros((1, 4), np.int64))]), "do not fit"),
        (OneNode("GatherND", 13, [X, Fed(np.array([[0, -4]]))]), "out of range"),
        (OneNode("GatherND", 13, [X, Fed(np.array([[0, 0, 0]]))]), "do not fit"),
        (OneNode("ScatterND", 18, [X, Fed(np.array([[1 << 62]])), X[:1]]), "out of range"),
        (OneNode("ScatterND", 18, [X, Fed(np.array([[0]])), X]), "the updates"),
    ],
)
def test_bad_indices(edgewise, node, words):
    assert words in node.error(edgewise, 2)
