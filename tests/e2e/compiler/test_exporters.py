"""Forms that exporters and quantizers write, and that the standard's own tests lack."""

import numpy as np
import pytest
from harness import assert_close, make_model, port, reference
from onnx import helper
from onnx.helper import make_node as node

X = np.random.default_rng(0).standard_normal((1, 2, 5, 7)).astype(np.float32)
RESULT = helper.make_empty_tensor_value_info("y")


def assert_matches(edgewise, model, x, tolerance=1e-5):
    assert_close(edgewise.run(model, [x])[0], reference(model, [x])[0], tolerance)


@pytest.mark.parametrize(
    "shapes", [[["?", 3, "?"]], [["None", 3, "None"]], [["N", "N"]], [["N", "length"], ["length"]]]
)
def test_only_a_batch_has_a_default(edgewise, shapes):
    inputs = [port(f"x{i}", shape) for i, shape in enumerate(shapes)]
    model = make_model([node("Sum", [p.name for p in inputs], ["y"])], inputs, [RESULT])
    assert "--shape x0=" in edgewise.fails("compile", edgewise.save(model), "-o", "out.ewp")


def test_the_highest_of_two_imports_binds(edgewise):
    model = make_model([node("Softmax", ["x"], ["y"], axis=1)], [port("x", X.shape)], [RESULT], opset=11)
    model.opset_import.append(helper.make_opsetid("", 13))
    assert_matches(edgewise, model, X)


def test_a_cut_graph_needs_only_the_inputs_above_the_cut(edgewise):
    nodes = [node("Relu", ["x"], ["cut"]), node("Add", ["cut", "z"], ["y"])]
    model = make_model(nodes, [port("x", X.shape), port("z", ["a", "b"])], [RESULT])
    assert_close(edgewise.run(model, [X], "--outputs", "cut")[0], np.maximum(X, 0), 0)


def test_a_reversing_slice_may_end_at_the_largest_integer(edgewise):
    weights = {"start": [-1], "end": [2**63 - 1], "axis": [3], "step": [-1]}
    model = make_model([node("Slice", ["x", *weights], ["y"])], [port("x", X.shape)], [RESULT], weights)
    assert_matches(edgewise, model, X)


def resize(x, scale, **attributes):
    nodes = [node("Resize", ["x", "", "scales"], ["y"], mode="linear", **attributes)]
    return make_model(
        nodes, [port("x", x.shape, x.dtype)], [RESULT], {"scales": np.float32([1, 1, scale, scale])}
    )


def test_pytorch_aligns_corners_on_odd_sizes(edgewise):
    model = resize(X, 0.5, coordinate_transformation_mode="align_corners")
    model.producer_name = "pytorch"
    assert_matches(edgewise, model, X)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_values_are_interpolated(edgewise, dtype):
    quantized = (X * 40).astype(int).astype(dtype)
    model = resize(quantized, 2)
    (actual,) = edgewise.run(model, [quantized])
    assert actual.dtype == dtype
    assert np.abs(actual.astype(int) - reference(model, [quantized])[0]).max() <= 1


def test_the_mean_of_a_flat_image_does_not_drift(edgewise):
    x = np.full((1, 2, 256, 256), 0.7, np.float32)
    nodes = [node("Conv", ["x", "w"], ["a"]), node("GlobalAveragePool", ["a"], ["y"])]
    model = make_model(
        nodes, [port("x", x.shape)], [RESULT], {"w": np.eye(2, dtype=np.float32)[..., None, None]}
    )
    assert_close(edgewise.run(model, [x])[0], x[..., :1, :1], 1e-5)
