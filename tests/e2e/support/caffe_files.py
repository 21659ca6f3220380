"""Writes Caffe's files, with an example of each layer."""

import itertools
import math

import numpy as np

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


X = noise(2, 4, 6, 7)
INPUT = 'layer { name: "in" type: "Input" top: "x" input_param { shape { dim: [10, 4, 6, 7] } } }\n'


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def caffemodel(weights, old=False):
    """The old form has `layers`, whose blobs all have four axes."""

    def blob(array):
        if old:
            sizes = (1,) * (4 - array.ndim) + array.shape
            shape = b"".join(field(number, size) for number, size in enumerate(sizes, 1))
        else:
            shape = field(7, field(1, b"".join(map(varint, array.shape))))
        return shape + field(8 if array.dtype == np.float64 else 5, array.tobytes())

    layer, name, blobs = (2, 4, 6) if old else (100, 1, 7)
    return b"".join(
        field(layer, field(name, key.encode()) + b"".join(field(blobs, blob(array)) for array in arrays))
        for key, arrays in weights.items()
    )


def write(edgewise, prototxt, weights=None, old=False):
    (edgewise.folder / "net.prototxt").write_text(prototxt)
    (edgewise.folder / "net.caffemodel").write_bytes(caffemodel(weights or {}, old))
    return "net.prototxt"


def layer(kind, rest="", bottoms="x", tops="y", name="it"):
    wires = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in tops.split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wires)} {rest} }}\n'


def convolve(x, weights, stride=(1, 1), pad=(0, 0), dilation=1, groups=1):
    x = np.pad(x, [(0, 0), (0, 0), (pad[0],) * 2, (pad[1],) * 2])
    reach = [(size - 1) * dilation + 1 for size in weights.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], ::dilation, ::dilation]
    pairs = zip(np.split(windows, groups, 1), np.split(weights, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", a, b) for a, b in pairs], 1)


def deconvolve(x, weights, stride, pad):
    size, (height, width) = weights.shape[2], x.shape[2:]
    y = np.zeros((len(x), weights.shape[1], (height - 1) * stride + size, (width - 1) * stride + size))
    for i, j in itertools.product(range(size), repeat=2):
        y[:, :, i::stride, j::stride][:, :, :height, :width] += np.einsum(
            "nchw,co->nohw", x, weights[..., i, j]
        )
    return y[:, :, pad:-pad, pad:-pad]


def pool(x, size, stride, pad, average, rounding=math.ceil):
    def starts(extent):
        count = rounding((extent + 2 * pad - size) / stride) + 1
        return [i * stride - pad for i in range(count) if i * stride - pad < extent]

    def cell(top, left):
        window = x[:, :, max(top, 0) : top + size, max(left, 0) : left + size]
        area = min(size, x.shape[2] + pad - top) * min(size, x.shape[3] + pad - left)
        return window.sum((2, 3)) / area if average else window.max((2, 3))

    cells = [[cell(top, left) for left in starts(x.shape[3])] for top in starts(x.shape[2])]
    return np.transpose(cells, (2, 3, 0, 1))


def channels(values):
    return values[:, None, None]


W, B, C, D = noise(6, 2, 3, 2), noise(6), noise(4), noise(4)
SQUARE, DENSE, ROWS, PLANE = noise(4, 3, 3, 3), noise(6, 168), noise(42, 6), noise(6, 7)
NEIGHBOURS = sum(np.pad(X**2, [(0, 0), (1, 1), (0, 0), (0, 0)])[:, i : i + 4] for i in range(3))
LAYERS = [
    (
        "Convolution",
        "convolution_param { num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 stride: 2 stride: 1 pad_h: 1"
        ' weight_filler { type: "msra" } engine: CUDNN } param { lr_mult: 1 }',
        [W, B],
        convolve(X, W, (2, 1), (1, 0), groups=2) + channels(B),
    ),
    (
        "Convolution",
        "convolution_param { num_output: 6 group: 2 kernel_size: [3, 2] dilation: 2 pad: 2 bias_term: f }",
        [W.astype(np.float64)],
        convolve(X, W, pad=(2, 2), dilation=2, groups=2),
    ),
    (
        "Deconvolution",
        "convolution_param { num_output: 3 kernel_size: 3 stride: 2 pad: 1 }",
        [SQUARE, B[:3]],
        deconvolve(X, SQUARE, 2, 1) + channels(B[:3]),
    ),
    ("InnerProduct", "inner_product_param { num_output: 6 }", [DENSE, B], X.reshape(2, -1) @ DENSE.T + B),
    (
        "InnerProduct",
        "inner_product_param { num_output: 6 axis: 2 transpose: true bias_term: false }",
        [ROWS],
        X.reshape(2, 4, -1) @ ROWS,
    ),
    ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", [], pool(X, 3, 2, 0, False)),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }", [], pool(X, 3, 2, 1, True)),
    ("Pooling", "pooling_param { pool: 1 kernel_size: 2 stride: 2 pad: 1 }", [], pool(X, 2, 2, 1, True)),
    (
        "Pooling",
        "pooling_param { kernel_size: 3 stride: 2 round_mode: FLOOR }",
        [],
        pool(X, 3, 2, 0, False, math.floor),
    ),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }", [], X.mean((2, 3), keepdims=True)),
    ("ReLU", "relu_param { negative_slope: 1e-1f }", [], np.where(X < 0, X / 10, X)),
    ("PReLU", "", [C], np.where(X < 0, X * channels(C), X)),
    ("PReLU", "prelu_param { channel_shared: true }", [np.array(0.5, np.float32)], np.maximum(X, X / 2)),
    ("ELU", "elu_param { alpha: .5 }", [], np.where(X < 0, np.expm1(X) / 2, X)),
    ("Sigmoid", "", [], 1 / (1 + np.exp(-X))),
    ("TanH", "", [], np.tanh(X)),
    ("AbsVal", "", [], np.abs(X)),
    ("BNLL", "", [], np.log1p(np.exp(X))),
    ("Power", "power_param { power: 2 scale: -3 shift: 1 }", [], (1 - 3 * X) ** 2),
    (
        "BatchNorm",
        "batch_norm_param { eps: 0.01 }",
        [C * 8, D**2 * 8, np.float32([8])],
        (X - channels(C)) / np.sqrt(channels(D**2) + 0.01),
    ),
    ("Scale", "scale_param { bias_term: true }", [C, D], X * channels(C) + channels(D)),
    ("Bias", "bias_param { axis: -2 num_axes: 2 }", [PLANE], X + PLANE),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.6 k: 2 }", [], X * (2 + 0.2 * NEIGHBOURS) ** -0.75),
    (
        "LRN",
        "lrn_param { local_size: 3 norm_region: WITHIN_CHANNEL }",
        [],
        X * (1 + pool(X**2, 3, 1, 1, True)) ** -0.75,
    ),
    ("Flatten", "flatten_param { end_axis: 2 }", [], X.reshape(2, 24, 7)),
    ("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } }", [], X.reshape(2, -1, 3)),
    (
        "Reshape",
        "reshape_param { shape { dim: 2 dim: 3 } axis: 2 num_axes: 1 }",
        [],
        X.reshape(2, 4, 2, 3, 7),
    ),
    ("Permute", "permute_param { order: 0 order: 3 }", [], X.transpose(0, 3, 1, 2)),
    ("Softmax", "", [], np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    ("Dropout", "dropout_param { dropout_ratio: 0.5 }", [], X),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [], X[:, [0, 2, 1, 3]]),
]
