"""Activations, normalisations and attention, each as several exporters spell it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Value:
    """A tensor of a RandomGraph, on which arithmetic adds nodes. Numbers and arrays become constants."""

    graph: object
    name: str
    __array_ufunc__ = None  # so that `array * value` comes here

    def apply(self, op_type, *operands, **attributes):
        """A node whose inputs are this value and the operands, or the operands alone if it is one of them."""
        inputs = operands if any(operand is self for operand in operands[1:]) else (self, *operands)
        names = [self.name_of(operand) for operand in inputs]
        return Value(self.graph, self.graph.add(op_type, names, (), **attributes))

    def name_of(self, operand):
        if isinstance(operand, Value):
            return operand.name
        if isinstance(operand, list):
            return self.graph.integers(*operand)
        return self.graph.constant(operand if isinstance(operand, np.ndarray) else np.float32(operand))

    def __add__(self, other):
        return self.apply("Add", other)

    def __radd__(self, other):
        return self.apply("Add", other, self)

    def __sub__(self, other):
        return self.apply("Sub", other)

    def __rsub__(self, other):
        return self.apply("Sub", other, self)

    def __mul__(self, other):
        return self.apply("Mul", other)

    def __rmul__(self, other):
        return self.apply("Mul", other, self)

    def __truediv__(self, other):
        return self.apply("Div", other)

    def __rtruediv__(self, other):
        return self.apply("Div", other, self)

    def __pow__(self, other):
        return self.apply("Pow", other)

    def __matmul__(self, other):
        return self.apply("MatMul", other)

    def mean(self, axes):
        return self.apply("ReduceMean", axes=axes)

    def reshape(self, *shape):
        return self.apply("Reshape", list(shape))

    def transpose(self, *order):
        return self.apply("Transpose", perm=order)


ROOT_2, TANH_SLOPE = 2**0.5, (2 / np.pi) ** 0.5

ACTIVATIONS = {
    "silu": lambda x: x * x.apply("Sigmoid"),
    "silu, gate first": lambda x: x.apply("Sigmoid") * x,
    "hard swish": lambda x: x * x.apply("HardSigmoid", alpha=1 / 6),
    "hard swish, divided last": lambda x: x * (x + 3).apply("Clip", 0, 6) / 6,
    "hard swish, gate divided": lambda x: ((3 + x).apply("Clip", 0, 6) * (1 / 6)) * x,
    "hard sigmoid": lambda x: (x + 3).apply("Clip", 0, 6) / 6,
    "hard sigmoid, clipped last": lambda x: (x * 0.2 + 0.5).apply("Clip", 0, 1),
    "gelu": lambda x: x * ((x / ROOT_2).apply("Erf") + 1) * 0.5,
    "gelu, halved first": lambda x: (0.5 * x) * (1 + (x * (1 / ROOT_2)).apply("Erf")),
    "gelu, gate halved": lambda x: x * (0.5 + 0.5 * (x / ROOT_2).apply("Erf")),
    "gelu, by the complement": lambda x: (0.5 * x) * (1 - (x.apply("Neg") / ROOT_2).apply("Erf")),
    "tanh gelu": lambda x: 0.5 * x * (1 + (TANH_SLOPE * (x + 0.044715 * x**3)).apply("Tanh")),
    "tanh gelu, factored": lambda x: (
        x * (0.5 * (1 + (x * TANH_SLOPE * (1 + 0.044715 * x * x)).apply("Tanh")))
    ),
}

# Near those, but with another meaning.
OTHER_GATES = {
    "steeper sigmoid": lambda x: x * (1.702 * x).apply("Sigmoid"),
    "shifted sigmoid": lambda x: x * (x + 1).apply("Sigmoid"),
    "flatter hard gate": lambda x: x * x.apply("HardSigmoid"),
    "shifted hard gate": lambda x: x * (x + 2).apply("Clip", 0, 6) / 6,
    "rough root": lambda x: x * ((x / 1.41).apply("Erf") + 1) * 0.5,
    "raised erf": lambda x: x * ((x / ROOT_2).apply("Erf") + 2) * 0.5,
    "mirrored erf": lambda x: x * (1 - (x / ROOT_2).apply("Erf")),
    "other cubic": lambda x: 0.5 * x * (1 + (TANH_SLOPE * (x + 0.05 * x**3)).apply("Tanh")),
}


def torch_layer_norm(x, axes, gains, bias):
    deviation = x - x.mean(axes)
    return deviation / ((deviation**2).mean(axes) + 1e-2).apply("Sqrt") * gains + bias


def twice_centred_layer_norm(x, axes, gains, bias):
    mean = x.mean(axes)
    variance = ((x - mean) ** 2).mean(axes)
    return gains * ((x - mean) * (variance + 1e-2) ** -0.5) + bias


def keras_layer_norm(x, axes, gains, bias):
    mean = x.mean(axes)
    deviation = x - mean
    factor = ((deviation * deviation).mean(axes) + 1e-2).apply("Sqrt").apply("Reciprocal") * gains
    return x * factor + (bias - mean * factor)


def rms_norm(x, axes, gains, bias):
    return gains * (x * (1 / ((x**2).mean(axes) + 1e-2).apply("Sqrt"))) + bias


NORMALIZATIONS = [torch_layer_norm, twice_centred_layer_norm, keras_layer_norm, rms_norm]


def group_norm(x, shape, groups):
    ones = np.ones(groups, np.float32)
    return x.reshape(0, groups, -1).apply("InstanceNormalization", ones, 0 * ones).reshape(*shape)


def shuffle(x, shape, groups):
    return x.reshape(shape[0], groups, -1, *shape[2:]).transpose(0, 2, 1, 3, 4).reshape(*shape)


def turned(k):
    return k.transpose(0, 1, 3, 2)


# From rank-4 queries and keys, and a mask of 0 and -100.
SCORES = {
    "plain": lambda q, k, mask: q @ turned(k),
    "scaled queries": lambda q, k, mask: (q * 0.3) @ turned(k),
    "both scaled": lambda q, k, mask: (q * 0.5) @ (turned(k) * 0.6),
    "keys scaled before turning": lambda q, k, mask: q @ turned(k / 3),
    "scaled and masked": lambda q, k, mask: (q @ turned(k)) / 3 + mask,
    "masked and scaled": lambda q, k, mask: 0.02 * (mask + q @ turned(k)),
    "two masks": lambda q, k, mask: q @ turned(k) + mask * 0.01 + mask * 0.02,
    "filled": lambda q, k, mask: mask.apply("Less", -1).apply("Where", -np.inf, (q @ turned(k)) * 0.3),
}
