"""Transposed convolution, resizing and sampling, with random attributes."""

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from one_node import SEEDS, Dice, Fed, OneNode
from onnx import helper

COORDINATES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


@pytest.mark.parametrize("seed", SEEDS)
def test_conv_transpose(edgewise, seed):
    d = Dice(seed)
    axes, groups = d.pick(1, 2, 2), d.pick(1, 1, 2, 3)
    inputs, outputs = d.pick(1, 3, 20), d.pick(1, 5, 70)
    size = [*d.numbers(axes - 1, 3, 6), d.pick(3, 7, 110)]
    kernel, strides, dilations = d.numbers(axes, 1, 4), d.numbers(axes, 1, 3), d.numbers(axes, 1, 2)
    attributes = dict(group=groups, strides=strides, dilations=dilations)
    reaches = [(k - 1) * dilation + 1 for k, dilation in zip(kernel, dilations, strict=True)]
    form = d.pick("pads", "pads", "output_shape", "auto_pad")
    if form == "pads":
        attributes |= dict(
            pads=d.numbers(2 * axes, 0, 1), output_padding=[d.number(0, s - 1) for s in strides]
        )
    elif form == "output_shape":
        attributes[form] = [
            (n - 1) * s + reach + d.number(-2, s - 1)
            for n, s, reach in zip(size, strides, reaches, strict=True)
        ]
    else:
        attributes["auto_pad"] = d.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        attributes["strides"] = list(map(min, strides, reaches))
    weights = d.array(groups * inputs, outputs, *kernel)
    operands = [d.array(d.number(1, 2), groups * inputs, *size), d.pick(weights, Fed(weights))]
    OneNode(
        "ConvTranspose", d.pick(7, 11, 22), operands + [d.array(groups * outputs)] * d.flag(), attributes
    ).check(edgewise, seed)


def test_a_conv_transpose_deeper_than_a_block_of_weights(edgewise):
    d = Dice(0)
    OneNode(
        "ConvTranspose", 13, [d.array(1, 1100, 2, 3), d.array(1100, 64, 3, 3)], dict(strides=[2, 2])
    ).check(edgewise, 0)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("seed", SEEDS)
def test_resize(edgewise, seed, mode):
    d = Dice(seed)
    dtype = d.pick(np.float32, np.uint8, np.int32) if mode == "nearest" else np.float32
    x = d.array(d.number(1, 2), d.pick(1, 3, 18), *d.numbers(2, 4, 12), dtype=dtype)
    coordinates = d.pick(*COORDINATES, "tf_crop_and_resize")
    attributes = dict(mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=d.pick(*ROUNDINGS))
    if mode == "cubic":
        attributes |= dict(cubic_coeff_a=d.pick(-0.5, -0.75), exclude_outside=d.flag())
    sizes = np.array([*x.shape[:2], *d.numbers(2, 1, 25)])
    if coordinates == "tf_crop_and_resize":
        region = np.float32([0, 0, *d.numpy.uniform(-0.2, 0.4, 2), 1, 1, *d.numpy.uniform(0.6, 1.2, 2)])
        sizes[2:] += sizes[2:] == x.shape[2:]  # ONNX Runtime does not crop an axis that keeps its length
        operands, attributes["extrapolation_value"] = [x, region, None, sizes], 9.0
    elif coordinates == "align_corners" or d.flag():
        operands = [x, None, None, sizes]
    elif d.flag():
        # Not 0.7: ONNX's checker and ONNX Runtime disagree on whether it takes 10 elements to 6 or to 7.
        operands = [x, None, np.float32([1, 1, d.pick(0.4, 0.5, 1.7, 2, 3), d.pick(0.6, 1, 2, 2.5)])]
    else:
        operands = [x, None, None, np.array(d.numbers(2, 14, 25))]
        attributes |= dict(
            axes=d.pick([2, 3], [3, 2]), keep_aspect_ratio_policy=d.pick("not_larger", "not_smaller")
        )
    if mode != "nearest" and coordinates in COORDINATES[:3]:
        attributes["antialias"] = d.flag()
    OneNode("Resize", 19, operands, attributes).check(edgewise, seed)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_positions_between_two_elements(edgewise, coordinates, rounding):
    """These lengths put positions on a tie, give or take the rounding of their scale."""
    lengths = [(3, 11), (7, 2), (7, 38), (11, 29), (14, 19), (14, 39), (19, 41), (20, 6)]
    attributes = dict(coordinate_transformation_mode=coordinates, nearest_mode=rounding)
    for rows, columns in zip(lengths[::2], lengths[1::2], strict=True):
        operands = [
            Dice(0).array(1, 1, rows[0], columns[0]),
            None,
            None,
            np.array([1, 1, rows[1], columns[1]]),
        ]
        model, feeds = OneNode("Resize", 19, operands, attributes).build()
        np.testing.assert_array_equal(edgewise.run(model, feeds)[0], reference(model, feeds)[0])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_of_three_axes(edgewise, mode):
    operands = [Dice(0).array(1, 2, 4, 5, 6), None, np.float32([1, 1, 2, 0.7, 1.5])]
    OneNode("Resize", 13, operands, dict(mode=mode)).check(edgewise, 1)


@pytest.mark.parametrize("rounding", ["floor", "round_prefer_floor"])
def test_resize_as_tensorflow_exported_it(edgewise, rounding):
    operands = [Dice(0).array(1, 2, 5, 8), np.float32([]), np.float32([]), np.array([1, 2, 13, 4])]
    attributes = dict(coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode=rounding)
    OneNode("Resize", 11, operands, attributes).check(edgewise, 0)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [7, 9, 10])
def test_upsample_and_the_first_resize(edgewise, opset, mode):
    x, scales = Dice(0).array(1, 3, 7, 5), [1.0, 1.0, 0.6 if opset == 10 else 2.0, 2.5]
    operands, attributes = ([x], dict(scales=scales)) if opset == 7 else ([x, np.float32(scales)], {})
    OneNode("Resize" if opset == 10 else "Upsample", opset, operands, dict(mode=mode, **attributes)).check(
        edgewise, opset
    )


def test_a_resize_keeps_an_open_batch(edgewise):
    nodes = [
        helper.make_node("Shape", ["x"], ["leading"], end=2),
        helper.make_node("Concat", ["leading", "size"], ["sizes"], axis=0),
        helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear"),
    ]
    model = make_model(nodes, [port("x", ["N", 2, 4, 4])], [port("y", ["N", 2, 7, 9])], {"size": [7, 9]})
    edgewise("quantize", edgewise.save(model), "--recipe", "fp32", "-o", "variant.onnx")
    onnx.checker.check_model(edgewise.folder / "variant.onnx", full_check=True)
    x = Dice(0).array(3, 2, 4, 4)
    assert_close(reference(edgewise.folder / "variant.onnx", [x])[0], reference(model, [x])[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_grid_sample(edgewise, seed):
    d = Dice(seed)
    opset = d.pick(16, 20, 22)
    axes = 2 if opset == 16 else d.pick(2, 3)
    mode = d.pick("nearest", "linear", "cubic" if axes == 2 else "linear")
    attributes = dict(
        mode="bi" + mode if opset == 16 and mode != "nearest" else mode,
        padding_mode=d.pick("zeros", "border", "reflection"),
        align_corners=d.flag(),
    )
    operands = [
        d.array(2, d.pick(1, 7), *d.numbers(axes, 2, 6)),
        Fed(1.5 * d.array(2, *d.numbers(axes, 3, 6), axes)),
    ]
    OneNode("GridSample", opset, operands, attributes).check(edgewise, seed)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_bears_wild_positions(edgewise, padding):
    grid = np.float32([[np.nan, 0], [np.inf, 0], [0, -3e38], [1e19, 0], [0, 0]]).reshape(1, 1, 5, 2)
    node = OneNode(
        "GridSample", 20, [np.ones((1, 1, 3, 3), np.float32), Fed(grid)], dict(padding_mode=padding)
    )
    y = edgewise.run(*node.build())[0].ravel()
    assert np.isnan(y[0]) and list(y[3:]) == [padding != "zeros", 1]


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("size", [(2, 3, 4, 5), (2, 1, 3, 2, 4)])
def test_affine_grid(edgewise, size, align_corners):
    theta = Dice(0).array(2, len(size) - 2, len(size) - 1)
    OneNode("AffineGrid", 20, [theta, np.array(size)], dict(align_corners=align_corners)).check(edgewise, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_roi_align(edgewise, seed):
    d = Dice(seed)
    corners = d.numpy.uniform(-4, 16, (5, 2))
    boxes = np.float32(np.hstack([corners, corners + d.numpy.uniform(0.1, 14, (5, 2))]))
    opset = d.pick(10, 16)
    attributes = dict(
        mode=d.pick("avg", "avg", "max"),
        output_height=d.number(1, 4),
        output_width=d.number(1, 4),
        sampling_ratio=d.number(0, 2),
        spatial_scale=d.pick(0.5, 1.0),
    )
    if opset > 10:
        attributes["coordinate_transformation_mode"] = d.pick("half_pixel", "output_half_pixel")
    operands = [d.array(2, 5, 9, 11), Fed(boxes), Fed(np.array(d.numbers(5, 0, 1)))]
    OneNode("RoiAlign", opset, operands, attributes).check(edgewise, seed)


X = np.ones((1, 1, 5, 5), np.float32)
BOX = np.float32([[0, 0, 3, 3]])


@pytest.mark.parametrize(
    ("node", "status", "words"),
    [
        (OneNode("ConvTranspose", 13, [X[None], X[None]]), 3, "3 axes"),
        (OneNode("ConvTranspose", 13, [X, X], dict(strides=[6, 6], auto_pad="SAME_UPPER")), 3, "disagree"),
        (OneNode("ConvTranspose", 13, [X, X], dict(strides=[0, 1])), 2, "stride of 0"),
        (OneNode("ConvTranspose", 13, [X, X], dict(pads=[5, 0, 5, 0])), 2, "nothing is left"),
        (OneNode("ConvTranspose", 13, [X, X], dict(strides=[1 << 24] * 2)), 2, "over the limit"),
        (OneNode("Resize", 13, [X, None, np.float32([1, 1, np.nan, 1])]), 2, "scale of nan"),
        (OneNode("Resize", 13, [X, None, np.float32([1, 1, 1e30, 1])]), 2, "out of range"),
        (OneNode("Resize", 13, [X, None, np.float32([2, 2])]), 2, "4 numbers"),
        (
            OneNode("Resize", 13, [X.astype(np.int32), None, np.float32([1, 1, 2, 2])], dict(mode="linear")),
            3,
            "uint8",
        ),
        (
            OneNode(
                "Resize",
                13,
                [X, None, np.float32([1, 1, 0.5, 2])],
                dict(coordinate_transformation_mode="align_corners"),
            ),
            3,
            "2.5",
        ),
        (OneNode("RoiAlign", 16, [X, Fed(BOX), Fed(np.array([1]))]), 2, "image is out of range"),
        (OneNode("RoiAlign", 16, [X, Fed(BOX * 1e20), Fed(np.array([0]))]), 2, "too large"),
    ],
)
def test_refusals(edgewise, node, status, words):
    assert words in node.error(edgewise, status)
