"""Trains a small CIFAR-10 classifier that fits every NVDLA, with NumPy alone.

Usage: make_network.py OUT.onnx data_batch_1.bin [data_batch_2.bin ...]

The filters are whitened patches of the training images (after Coates, Lee and Ng, 2011), and the last layer
is a ridge regression, so training takes seconds. It takes pixels from 0 to 1: --preprocess unit.
"""

import sys

import numpy as np
import numpy.typing as npt
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

Floats = npt.NDArray[np.float32]

FILTERS, KERNEL, POOL, CLASSES = 128, 5, 7, 10  # NVDLA's largest pooling window is 8
CELLS = (32 - KERNEL + 1) // POOL


def patches_of(images: Floats) -> Floats:
    """[image, row, column, channel x kernel x kernel]"""
    windows = sliding_window_view(images, (KERNEL, KERNEL), axis=(2, 3)).transpose(0, 2, 3, 1, 4, 5)
    return windows.reshape(*windows.shape[:3], -1)


def learn_filters(images: Floats) -> tuple[Floats, Floats]:
    patches = patches_of(images[:200]).reshape(-1, 3 * KERNEL**2)
    mean = patches.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(patches, rowvar=False))
    whitening = (axes / np.sqrt(variances + 1e-3)) @ axes.T
    chosen = (np.random.default_rng(0).permutation(patches)[: FILTERS // 2] - mean) @ whitening
    weights = (chosen / np.linalg.norm(chosen, axis=1, keepdims=True)) @ whitening
    weights = np.concatenate([weights, -weights])
    return weights.astype(np.float32), (-weights @ mean - 1).astype(np.float32)


def features_of(images: Floats, weights: Floats, bias: Floats) -> Floats:
    maps = np.maximum(patches_of(images) @ weights.T + bias, 0)
    pooled: Floats = maps.reshape(-1, CELLS, POOL, CELLS, POOL, FILTERS).mean(axis=(2, 4))
    return pooled.transpose(0, 3, 1, 2).reshape(len(images), -1)


def learn_scores(features: Floats, labels: npt.NDArray[np.uint8]) -> tuple[Floats, Floats]:
    mean, std = features.mean(axis=0), features.std(axis=0) + features.std() / 2
    standardized = (features - mean) / std
    ridge = features.shape[1] / 4 * np.eye(features.shape[1])
    weights = (
        np.linalg.solve(standardized.T @ standardized + ridge, standardized.T @ np.eye(CLASSES)[labels]).T
        / std
    )
    return weights.astype(np.float32), (-weights @ mean).astype(np.float32)


def main(output: str, batches: list[str]) -> None:
    records = np.concatenate([np.fromfile(batch, np.uint8) for batch in batches]).reshape(-1, 1 + 3 * 32 * 32)
    images = records[:, 1:].reshape(-1, 3, 32, 32) / np.float32(255)
    filters, shifts = learn_filters(images)
    features = np.concatenate(
        [features_of(images[i : i + 100], filters, shifts) for i in range(0, len(images), 100)]
    )
    weights, bias = learn_scores(features, records[:, 0])

    constants = {
        "filters": filters.reshape(FILTERS, 3, KERNEL, KERNEL),
        "shifts": shifts,
        "weights": weights,
        "bias": bias,
    }
    nodes = [
        helper.make_node("Conv", ["image", "filters", "shifts"], ["sums"], "conv"),
        helper.make_node("Relu", ["sums"], ["maps"], "relu"),
        helper.make_node(
            "AveragePool", ["maps"], ["cells"], "pool", kernel_shape=[POOL] * 2, strides=[POOL] * 2
        ),
        helper.make_node("Flatten", ["cells"], ["features"], "flatten"),
        helper.make_node("Gemm", ["features", "weights", "bias"], ["scores"], "dense", transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "cifar",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 32, 32])],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, CLASSES])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), output)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
