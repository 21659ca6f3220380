"""Makes variants, and looks inside them."""

import numpy as np
import onnx
from harness import make_model, port
from onnx import helper, numpy_helper

CALIB = ("--calib", "samples.npy")


def quantize(edgewise, model, recipe, *flags, calib=CALIB):
    """The result, and the file, once that has passed the checker."""
    document = edgewise.json(
        "quantize", edgewise.save(model), "--recipe", recipe, *calib, *flags, "-o", "variant.onnx"
    )
    onnx.checker.check_model(edgewise.folder / "variant.onnx", full_check=True)
    return document, onnx.load(edgewise.folder / "variant.onnx")


def sqnr(actual, expected):
    return 10 * np.log10(
        np.square(expected, dtype=float).sum() / (np.square(actual - expected, dtype=float).sum() + 1e-30)
    )


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def feeding(model, layer, index):
    """The node that makes one of a layer's inputs, or None."""
    (reader,) = [each for each in model.graph.node if each.name == layer]
    return next((each for each in model.graph.node if reader.input[index] in each.output), None)


def stored_weights(model, layer):
    """Quantized values, scales and zero points."""
    maker = feeding(model, layer, 1)
    if maker.op_type == "Reshape":
        maker = feeding(model, maker.name, 0)
    return [constants(model)[name] for name in maker.input]


def steps_of(edgewise, model):
    """The steps of a model's plan, as its profile gives them."""
    return edgewise.json("bench", model, "--profile", "--runs", 1, "--warmup", 1)["profile"]["layers"]


class Network:
    """Builds a model from seeded weights. A node is named after its output."""

    def __init__(self, seed=0):
        self.random, self.nodes, self.weights = np.random.default_rng(seed), [], {}

    def constant(self, array):
        array, name = np.asarray(array), f"w{len(self.weights)}"
        self.weights[name] = np.float32(array) if array.dtype == np.float64 else array
        return name

    def normal(self, deviation, *shape):
        return self.constant(self.random.normal(0, deviation, shape))

    def add(self, op, *inputs, name=None, **attributes):
        name = name or f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, x, inputs, outputs, size=1, group=1, gains=1, name=None):
        """`gains` multiplies the weights, which are [outputs, inputs of a group, size, size]."""
        shape = (outputs, inputs // group, size, size)
        weights = self.constant(self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape) * gains)
        return self.add("Conv", x, weights, pads=[size // 2] * 4, group=group, name=name)

    def dense(self, x, inputs, outputs, name=None):
        return self.add("MatMul", x, self.normal(inputs**-0.5, inputs, outputs), name=name)

    def model(self, inputs, output_shape, opset=20):
        """`inputs` is a list of port(), and the last node gives the output."""
        output = port(self.nodes[-1].output[0], output_shape)
        return make_model(self.nodes, inputs, [output], self.weights, opset)
