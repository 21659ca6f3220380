"""Seeded random networks, built from the patterns that the compiler rewrites."""

import numpy as np
from harness import make_model, port
from onnx import helper
from spellings import ACTIVATIONS, NORMALIZATIONS, OTHER_GATES, SCORES, Value, group_norm, shuffle


class RandomGraph:
    """Grows a graph on NCHW tensors. Any value may be read again later, or be an output."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights = [], {}
        self.input_shape = (
            self.pick(1, 1, 2),
            self.pick(1, 3, 4, 8, 19),
            self.between(4, 17),
            self.between(4, 17),
        )
        self.shapes = {"x": self.input_shape}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def constant(self, array):
        name = f"c{len(self.weights)}"
        self.weights[name] = array
        return name

    def normal(self, *shape, scale=1.0):
        return self.constant((scale * self.random.standard_normal(shape)).astype(np.float32))

    def positive(self, *shape):
        return self.constant(self.random.uniform(0.5, 1.5, shape).astype(np.float32))

    def integers(self, *values):
        return self.constant(np.array(values, np.int64))

    def add(self, op_type, inputs, shape, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name=name, **attributes))
        if len(shape) == 4:
            self.shapes[name] = tuple(shape)
        return name

    def window(self, extents, dilates):
        """Attributes, and the height and width that they leave."""
        axes = []
        for extent in extents:
            size, stride = self.pick(1, 1, 2, 3, 3, 5), self.pick(1, 1, 1, 2, 3)
            dilation = self.pick(1, 1, 2) if dilates else 1
            before, after = self.between(0, size - 1), self.between(0, size - 1)
            if (size - 1) * dilation >= extent + before + after:
                size, before, after = 1, 0, 0
            positions = (extent + before + after - (size - 1) * dilation - 1) // stride + 1
            axes.append((size, stride, dilation, before, after, positions))
        sizes, strides, dilations, before, after, positions = zip(*axes, strict=True)
        attributes = {"kernel_shape": sizes, "strides": strides, "pads": before + after}
        return attributes | ({"dilations": dilations} if dilates else {}), positions

    def conv(self, x, shape):
        groups = self.pick(1, 1, shape[1], 2 if shape[1] % 2 == 0 else 1)
        outputs = groups * (self.pick(1, 1, 2) if groups > 2 else self.pick(1, 4, 7, 16, 35, 70))
        attributes, extents = self.window(shape[2:], dilates=True)
        weights = (outputs, shape[1] // groups, *attributes["kernel_shape"])
        inputs = [x, self.normal(*weights, scale=np.prod(weights[1:]) ** -0.5)]
        inputs += self.pick([], [self.normal(outputs)])
        return self.add("Conv", inputs, (shape[0], outputs, *extents), group=groups, **attributes)

    def residual(self, x, shape):
        groups, size = self.pick(1, shape[1]), self.pick(1, 3)
        weights = self.normal(
            shape[1], shape[1] // groups, size, size, scale=(shape[1] / groups) ** -0.5 / size
        )
        branch = self.add("Conv", [x, weights], shape, group=groups, pads=[size // 2] * 4)
        return self.add("Add", self.pick([x, branch], [branch, x]), shape)

    def dense(self, x, shape):
        outputs = self.between(1, 20)
        weights = self.normal(shape[3], outputs, scale=shape[3] ** -0.5)
        return self.add("MatMul", [x, weights], (*shape[:3], outputs))

    def pool(self, x, shape):
        attributes, extents = self.window(shape[2:], dilates=False)
        if self.pick(True, False):
            return self.add("MaxPool", [x], (*shape[:2], *extents), **attributes)
        counted = self.pick(0, 1)
        return self.add("AveragePool", [x], (*shape[:2], *extents), count_include_pad=counted, **attributes)

    def gate(self, x, shape):
        mean = self.add("GlobalAveragePool", [x], (*shape[:2], 1, 1))
        return self.add("Mul", [x, self.add("Sigmoid", [mean], self.shapes[mean])], shape)

    def batch_norm(self, x, shape):
        c = shape[1]
        statistics = [self.normal(c), self.normal(c), self.normal(c), self.positive(c)]
        return self.add("BatchNormalization", [x, *statistics], shape)

    def affine(self, x, shape):
        operand = self.pick((), (1,), (shape[1], 1, 1), (1, shape[1], 1, 1), (shape[3],), (shape[2], 1))
        if self.pick(True, False, False, False):
            return self.add("Div", [x, self.positive(*operand)], shape)
        inputs = [x, self.normal(*operand)]
        return self.add(self.pick("Add", "Sub", "Mul"), self.pick(inputs, inputs[::-1]), shape)

    def activation(self, x, shape):
        op_type = self.pick("Relu", "Relu", "Clip", "Clip", "Tanh", "HardSwish", "LeakyRelu")
        bounds = [self.constant(np.float32(self.random.uniform(*ends))) for ends in ((-1, 0.2), (0.3, 6))]
        return self.add(op_type, [x, *bounds] if op_type == "Clip" else [x], shape)

    def combine(self, x, shape):
        other = self.pick(*(name for name, its in self.shapes.items() if its == shape))
        return self.add(self.pick("Add", "Add", "Sub", "Max"), [x, other], shape)

    def concat(self, x, shape):
        axis = self.pick(1, 1, 2, 3)
        fits = (
            n for n, s in self.shapes.items() if s[:axis] + s[axis + 1 :] == shape[:axis] + shape[axis + 1 :]
        )
        other = self.pick(*fits)
        joined = (*shape[:axis], shape[axis] + self.shapes[other][axis], *shape[axis + 1 :])
        return self.add("Concat", [x, other], joined, axis=axis)

    def pad(self, x, shape):
        pads = [
            0,
            self.pick(0, 0, 2),
            *(self.between(0, 2) for _ in "hw"),
            0,
            0,
            *(self.between(0, 2) for _ in "hw"),
        ]
        padded = [size + pads[axis] + pads[axis + 4] for axis, size in enumerate(shape)]
        fill = self.constant(np.float32(self.pick(0, 0, 0.5)))
        return self.add(
            "Pad", [x, self.integers(*pads), fill], padded, mode=self.pick("constant", "constant", "edge")
        )

    def slice(self, x, shape):
        axis, step = self.between(1, 3), self.pick(1, 2, -1, -2)
        start, end = (shape[axis] // 4, 1000) if step > 0 else (-1, -1000)
        sliced = (*shape[:axis], len(range(shape[axis])[start:end:step]), *shape[axis + 1 :])
        return self.add("Slice", [x, *(self.integers(n) for n in (start, end, axis, step))], sliced)

    def transpose(self, x, shape):
        order = [0, *self.random.permutation([1, 2, 3]).tolist()]
        return self.add("Transpose", [x], [shape[axis] for axis in order], perm=order)

    def reshape(self, x, shape):
        flat = self.add("Flatten", [x], ())
        target = (shape[0], shape[2], shape[1], shape[3])
        return self.add("Reshape", [flat, self.integers(*target)], target)

    def softmax(self, x, shape):
        return self.add("Softmax", [x], shape, axis=self.between(1, 3))

    def spelled(self, value, shape):
        self.shapes[value.name] = shape
        return value.name

    def gated(self, x, shape):
        """With an offset, since a result that is all in the gate's tail would be mostly rounding."""
        activation = self.pick(*ACTIVATIONS.values(), *OTHER_GATES.values())
        return self.spelled(activation(Value(self, x)) + 0.25, shape)

    def divisor(self, number):
        return self.pick(*(d for d in range(1, number + 1) if number % d == 0))

    def normalization(self, x, shape):
        if self.pick(True, False, False):
            return self.spelled(group_norm(Value(self, x), shape, self.divisor(shape[1])), shape)
        axes = self.pick([1], [2], [3], [2, 3], [1, 2, 3], [1, 3])
        gains, bias = (Value(self, self.normal(shape[axes[0]], *[1] * (3 - axes[0]))) for _ in range(2))
        return self.spelled(self.pick(*NORMALIZATIONS)(Value(self, x), axes, gains, bias), shape)

    def attention(self, x, shape):
        hidden = self.random.random((self.pick(1, shape[2]), shape[2])) < 0.2
        hidden[:, 0] = False
        mask, bounded = Value(self, self.constant(np.float32(-100) * hidden)), Value(self, x).apply("Tanh")
        scores = self.pick(*SCORES.values())(bounded, bounded, mask)
        return self.spelled(scores.apply("Softmax") @ Value(self, x), shape)

    def shuffle(self, x, shape):
        if self.pick(True, False):
            return self.spelled(shuffle(Value(self, x), shape, self.divisor(shape[1])), shape)
        other = self.pick(*(name for name, its in self.shapes.items() if its == shape))
        doubled = (shape[0], 2 * shape[1], *shape[2:])
        return self.spelled(
            shuffle(Value(self, self.add("Concat", [x, other], (), axis=1)), doubled, 2), doubled
        )

    def regroup(self, x, shape):
        """Moves a factor from one axis to a neighbour."""
        axis, target = self.between(1, 2), list(shape)
        target[axis] = self.divisor(shape[axis] * shape[axis + 1])
        target[axis + 1] = shape[axis] * shape[axis + 1] // target[axis]
        return self.add("Reshape", [x, self.integers(*target)], target)

    def build(self, length):
        """A model, and an input for it."""
        growers = [self.conv] * 4 + [self.affine, self.activation] * 3 + [self.residual, self.batch_norm] * 2
        growers += [self.dense, self.pool, self.gate, self.combine, self.concat, self.pad, self.slice]
        growers += [self.transpose, self.reshape, self.softmax]
        growers += [self.gated, self.gated, self.normalization, self.attention, self.shuffle, self.regroup]
        x, outputs = self.conv("x", self.input_shape), []
        for _ in range(length):
            if self.between(0, 9) == 0:
                outputs.append(x)
                x = self.pick(*self.shapes)
            x = self.pick(*growers)(x, self.shapes[x])
        ports = [port(name, self.shapes[name]) for name in dict.fromkeys([*outputs, x])]
        model = make_model(self.nodes, [port("x", self.input_shape)], ports, self.weights)
        return model, self.random.standard_normal(self.input_shape).astype(np.float32)


def quantized_layer(seed):
    """One random layer between Dequantize and Quantize, as other tools write them."""
    graph = RandomGraph(seed)
    dtype = graph.pick(np.uint8, np.int8)
    limits = np.iinfo(dtype)

    def grid(scale):
        zero = graph.between(limits.min + 60, limits.max - 60)
        return [graph.constant(np.float32(scale * graph.random.uniform(0.5, 2))), graph.constant(dtype(zero))]

    shape = graph.input_shape
    del graph.shapes["x"]
    x = graph.add("DequantizeLinear", ["x", *grid(0.02)], shape)
    if seed % 8 == 0:
        y = graph.add("Add", [x, graph.add("DequantizeLinear", ["x", *grid(0.02)], shape)], shape)
    else:
        layers = [graph.conv, graph.conv, graph.conv, graph.dense, graph.pool, graph.activation, graph.pad]
        y = layers[seed % 8 - 1](x, shape)
    layer = graph.nodes[-1]
    if layer.op_type in ("Conv", "MatMul"):
        real, axis = graph.weights[layer.input[1]], int(layer.op_type == "MatMul")
        channels = (real.shape[axis],) if graph.pick(True, False) else ()
        levels = graph.random.integers(limits.min, limits.max + 1, real.shape).astype(dtype)
        scales = graph.random.uniform(0.005, 0.01, channels).astype(np.float32) * np.abs(real).max()
        zeros = np.full(channels, (limits.min + limits.max) // 2 + graph.pick(1, 9), dtype)
        inputs = [graph.constant(array) for array in (levels, scales, zeros)]
        graph.nodes.insert(0, helper.make_node("DequantizeLinear", inputs, ["w"], axis=axis))
        layer.input[1] = "w"
    result = graph.shapes[y]
    if graph.pick(True, False):
        y = graph.activation(y, result)
    graph.nodes.append(helper.make_node("QuantizeLinear", [y, *grid(0.03)], ["y"]))
    model = make_model(graph.nodes, [port("x", shape, dtype)], [port("y", result, dtype)], graph.weights)
    return model, graph.random.integers(limits.min, limits.max + 1, shape).astype(dtype), layer.op_type
