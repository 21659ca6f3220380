"""What the node suite leaves untried: odd forms of operators, hostile sizes, and the list in the manual."""

import numpy as np
import pytest
from harness import REPOSITORY, assert_close, make_model, port, reference
from onnx import helper

RANDOM = np.random.default_rng(0)
HUGE, LEAST = 2**63 - 1, -(2**63)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def single(op, inputs, constants=(), **attributes):
    """One node, which takes `inputs` and then `constants`."""
    ports = [port(f"x{i}", x.shape, x.dtype) for i, x in enumerate(inputs)]
    weights = {f"c{i}": value for i, value in enumerate(constants)}
    node = helper.make_node(op, [p.name for p in ports] + list(weights), ["y"], **attributes)
    return make_model([node], ports, [helper.make_empty_tensor_value_info("y")], weights, opset=19)


def test_the_manual_is_current(edgewise):
    """To renew it: edgewise operators --markdown > docs/operators.md"""
    assert edgewise("operators", "--markdown").stdout == (REPOSITORY / "docs/operators.md").read_text()


def test_the_list_of_operators(edgewise):
    listed = edgewise.json("operators")
    assert {"name": "Add", "limits": None} in listed["onnx"]
    names = [row["name"] for row in listed["onnx"]]
    assert len(set(names)) == len(names)
    text = edgewise("operators").stdout
    assert all(row["name"] in text for row in listed["onnx"] + listed["caffe"])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk", [(3, 1, 2, 4), (5, 4, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("iiij,j->i", [(3, 3, 3, 2), (2,)]),
        ("aB, c", [(2, 3), (4,)]),
        ("i...j,ij->...", [(2, 3, 4, 5), (1, 5)]),
        (",ab->ba", [(), (2, 3)]),
        ("ab,ab->ab", [(2, 3), (2, 3)]),
        ("abc,cd->d", [(2, 0, 3), (3, 4)]),
    ],
)
def test_einsum(edgewise, equation, shapes):
    inputs = [noise(*shape) for shape in shapes]
    (actual,) = edgewise.run(single("Einsum", inputs, equation=equation), inputs)
    assert_close(actual, np.einsum(equation, *inputs))


@pytest.mark.parametrize(
    ("op", "shape", "constants", "attributes"),
    [
        ("LpPool", (1, 2, 7, 8), [], {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "p": 3}),
        ("GlobalLpPool", (2, 3, 4, 5), [], {"p": 1}),
        ("AveragePool", (2, 2, 5, 4, 6), [], {"kernel_shape": [2, 3, 2], "pads": [1, 1, 0, 0, 2, 1]}),
        ("Tile", (2, 1, 3), [[2, 3, 0]], {}),
        ("DFT", (2, 400, 1), [], {"onesided": 1}),
        ("DFT", (2, 5, 3, 2), [8], {}),
        ("STFT", (2, 100, 1), [7, np.hanning(16).astype(np.float32)], {}),
        ("Compress", (3, 4), [[False, True, True]], {"axis": -1}),
    ],
)
def test_against_onnx_runtime(edgewise, op, shape, constants, attributes):
    inputs = [noise(*shape)]
    model = single(op, inputs, constants, **attributes)
    assert_close(edgewise.run(model, inputs)[0], reference(model, inputs)[0])


def test_a_range_of_large_integers_is_exact(edgewise):
    (actual,) = edgewise.run(single("Range", [], [HUGE - 7, HUGE, 3]), [])
    assert actual.tolist() == [HUGE - 7, HUGE - 4, HUGE - 1]


def test_log_sum_exp_does_not_overflow(edgewise):
    x = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    (actual,) = edgewise.run(single("ReduceLogSumExp", [x], [[1]], keepdims=0), [x])
    np.testing.assert_allclose(actual, [1000 + np.log(2), -np.inf, np.inf], rtol=1e-6)


@pytest.mark.parametrize("number", [HUGE, LEAST, 2**31, -1])
@pytest.mark.parametrize(
    "make",
    [
        lambda k: single("Tile", [noise(2, 3)], [[k, k]]),
        lambda k: single("Range", [], [0, k, k // abs(k) * int(k != -1)]),
        lambda k: single("OneHot", [np.zeros(3, np.int64)], [k, [0, 1]]),
        lambda k: single("HannWindow", [], [k]),
        lambda k: single("DFT", [noise(1, 4, 1)], [k]),
        lambda k: single("DepthToSpace", [noise(1, 4, 2, 2)], blocksize=k),
        lambda k: single("SpaceToDepth", [noise(1, 4, 2, 2)], blocksize=k),
        lambda k: single("CenterCropPad", [noise(2, 3)], [[k, k]]),
        lambda k: single("LpPool", [noise(1, 1, 4)], kernel_shape=[k]),
        lambda k: single("Attention", [noise(1, 2, 4)] * 3, q_num_heads=k, kv_num_heads=k),
    ],
)
def test_a_hostile_size_is_refused(edgewise, make, number):
    status = 3 if make(number).graph.node[0].op_type == "DFT" and number > 0 else 2
    assert "node " in edgewise.fails("compile", edgewise.save(make(number)), "-o", "plan.ewp", status=status)
