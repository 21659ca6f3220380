"""On x86 without VNNI, ONNX Runtime adds pairs of products of uint8 inputs and int8 weights in 16 bits."""

import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest
from harness import assert_close, make_model, port, reference
from onnx import numpy_helper
from onnx.helper import make_node as node

# Inputs, outputs, window and groups: odd and even inputs, and depthwise with and without a multiplier.
LAYERS = [(3, 8, 3, 1), (8, 8, 3, 1), (8, 8, 3, 8), (8, 16, 3, 8), (16, 15, 1, 1), (15, 9, 3, 3)]
SAMPLES = np.random.default_rng(0).uniform(0, 1, (32, 3, 8, 8)).astype(np.float32) ** 0.2
RECIPES = [("int8", "cpu"), ("w4a8", "cpu"), ("int8", "onnxruntime"), ("int8-max", "onnxruntime")]


def network():
    """Its weights are all large and positive, so that any pair of them could saturate."""
    random = np.random.default_rng(0)
    nodes, weights, x = [], {}, "x"
    for index, (inputs, outputs, size, groups) in enumerate(LAYERS):
        taps = random.uniform(0.8, 1, (outputs, inputs // groups, size, size))
        weights[f"w{index}"] = np.float32(taps / taps[0].size)
        nodes.append(node("Conv", [x, f"w{index}"], [x := f"t{index}"], pads=[size // 2] * 4, group=groups))
    nodes += [node("GlobalAveragePool", [x], ["p"]), node("Flatten", ["p"], ["f"])]
    nodes += [node("Gemm", ["f", "a"], ["g"], transB=1), node("MatMul", ["g", "b"], ["y"])]
    weights |= {
        "a": np.float32(random.uniform(0.8, 1, (6, 9))),
        "b": np.float32(random.uniform(0.8, 1, (6, 4))),
    }
    return make_model(nodes, [port("x", ["N", 3, 8, 8])], [port("y", ["N", 4])], weights)


def quantize(edgewise, recipe, target):
    np.save(edgewise.folder / "samples.npy", SAMPLES)
    file = edgewise.folder / f"{recipe}.{target}.onnx"
    edgewise(
        "quantize",
        edgewise.save(network()),
        "--recipe",
        recipe,
        "--target",
        target,
        "--calib",
        "samples.npy",
        "-o",
        file,
    )
    return file


def largest_pairs(file):
    """For each layer with int8 weights that ONNX Runtime pairs, in its order: by tap, and then by channel."""
    graph = onnx.load(file).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    producers = {each.output[0]: each for each in graph.node}
    for layer in (each for each in graph.node if each.op_type in ("Conv", "Gemm", "MatMul")):
        quantized = constants[producers[layer.input[1]].input[0]]
        attributes = {attribute.name: attribute.i for attribute in layer.attribute}
        rows = quantized if layer.op_type == "Conv" or attributes.get("transB") else quantized.T
        if quantized.dtype == np.int8 and not (attributes.get("group") == len(rows) and rows.shape[1] == 1):
            rows = np.moveaxis(rows, 1, -1).reshape(len(rows), -1).astype(int)
            yield np.abs(np.add.reduceat(rows, range(0, rows.shape[1], 2), axis=1)).max()


@pytest.mark.parametrize(("recipe", "target"), RECIPES)
def test_no_pair_of_weights_can_saturate(edgewise, recipe, target):
    assert max(largest_pairs(quantize(edgewise, recipe, target)), default=0) * 255 < 2**15


def test_the_check_finds_pairs_that_can(edgewise):
    assert [pair * 255 >= 2**15 for pair in largest_pairs(quantize(edgewise, "int8-max", "cpu"))] == [
        True
    ] * 7


@pytest.mark.emulated
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates an older x86")
def test_default_onnx_runtime_is_right_on_avx2(edgewise):
    files = [quantize(edgewise, *choice) for choice in (*RECIPES, ("int8-max", "cpu"))]
    script = (
        "import sys, numpy, onnxruntime\n"
        "for file in sys.argv[1:]:\n"
        "    session = onnxruntime.InferenceSession(file, providers=['CPUExecutionProvider'])\n"
        "    numpy.save(file + '.npy', session.run(None, {'x': numpy.load('samples.npy')})[0])"
    )
    subprocess.run(
        ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", script, *files],
        cwd=edgewise.folder,
        check=True,
    )
    for file in files[:-1]:
        assert_close(np.load(f"{file}.npy"), reference(file, [SAMPLES])[0], 0.01)
    assert np.load(f"{files[-1]}.npy").max() < 0.7 * reference(files[-1], [SAMPLES])[0].min()
