"""The normalisations, with random attributes."""

import numpy as np
import pytest
from harness import assert_close
from one_node import SEEDS, Dice, Fed, OneNode, onnx_reference


@pytest.mark.parametrize("op_type", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("seed", SEEDS)
def test_over_trailing_axes(edgewise, seed, op_type):
    d = Dice(seed)
    shape = [*d.numbers(d.number(0, 3), 1, 4), d.pick(5, 67)]
    axis = d.axis(len(shape))
    gains = d.pick(shape[axis:], shape[axis:], shape[-1:], shape, [1])
    is_layer = op_type == "LayerNormalization"
    operands = [d.array(*shape) + 2, d.array(*gains)] + [Fed(d.array(*gains))] * (is_layer and d.flag())
    attributes = dict(axis=axis, epsilon=d.pick(1e-5, 0.1))
    OneNode(op_type, 23, operands, attributes, d.pick(1, 3) if is_layer else 1).check(
        edgewise, seed, onnx_reference
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_over_groups_of_channels(edgewise, seed):
    d = Dice(seed)
    op_type, opset = d.pick(
        ("InstanceNormalization", 7), ("GroupNormalization", 18), ("GroupNormalization", 21)
    )
    groups, members = d.pick(1, 3, 37), 1 if opset == 7 else d.pick(1, 2, 5)
    x = d.array(d.number(1, 3), groups * members, *d.numbers(d.number(1, 3), 3, 5)) + 2
    count = groups if opset == 18 else groups * members
    attributes = dict(epsilon=d.pick(1e-5, 0.1)) | ({} if opset == 7 else dict(num_groups=groups))
    OneNode(op_type, opset, [x, d.array(count), d.array(count)], attributes).check(edgewise, seed)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_large_mean_does_not_hide_the_variance(edgewise, channels_last):
    x = Dice(0).array(1, 2, 200, 200) + 500
    node = OneNode(
        "InstanceNormalization", 22, [x, np.float32([1, 1]), np.float32([0, 0])], dict(epsilon=0.0)
    )
    wide = x.astype(np.float64)
    expected = (wide - wide.mean((2, 3), keepdims=True)) / wide.std((2, 3), keepdims=True)
    assert_close(edgewise.run(*node.build(channels_last))[0], np.float32(expected))


@pytest.mark.parametrize("attributes", [{}, dict(axes=[1]), dict(axes=[3, 1]), dict(axes=[0, 1, 2, 3])])
def test_mean_variance_normalization(edgewise, attributes):
    OneNode("MeanVarianceNormalization", 13, [Dice(0).array(2, 6, 4, 5)], attributes).check(edgewise, 1)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("axis", [1, -1])
def test_lp_normalization(edgewise, p, axis):
    x = Dice(0).array(2, 3, 4)
    x[0] = 0
    OneNode("LpNormalization", 13, [x], dict(p=p, axis=axis)).check(edgewise, p)


@pytest.mark.parametrize("size", [1, 3, 9])
def test_lrn(edgewise, size):
    attributes = dict(size=size, alpha=0.3, beta=0.6, bias=2.0)
    OneNode("LRN", 13, [Dice(0).array(2, 6, 3, 4)], attributes).check(edgewise, size // 2)


def test_channels_must_make_whole_groups(edgewise):
    ones = np.ones(6, np.float32)
    node = OneNode("GroupNormalization", 21, [ones.reshape(1, 6, 1), ones, ones], dict(num_groups=4))
    assert "6 channels do not make 4 groups" in node.error(edgewise, 2)
