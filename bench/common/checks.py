"""Compares an engine's outputs with the reference. Only an engine that passes is timed."""

import numpy as np

from bench.common.network import Array, Failure, Precision

# Errors are fractions of an output's largest value.
TOLERANCE = 1e-4  # the limit of scripts/check-models
# The limits for being timed. Random weights amplify rounding, so tighter limits would reject correct
# outputs: on retinanet_r50, MNN is off by 3e-3 in fp32; on efficientnet_b0, exact int8 reaches 0.88.
FP32_TOLERANCE = 1e-2
INT8_MIN_COSINE = 0.5


def relative_error(actual: Array, reference: Array) -> float:
    return (
        float(np.abs(actual - reference).max() / np.abs(reference).max())
        if actual.shape == reference.shape
        else np.inf
    )


def cosine(actual: Array, reference: Array) -> float:
    """Cosine similarity with the means subtracted, so that a large common bias cannot raise it."""
    with np.errstate(all="ignore"):  # a constant or infinite output gives NaN, which fails
        return float(np.corrcoef(actual.ravel(), reference.ravel())[0, 1])


def agreement(outputs: list[Array], expected: list[Array], precision: Precision) -> float:
    """The worst output's error in fp32, or its cosine in int8. Raises Failure if that is out of bounds."""
    sizes, expected_sizes = ([array.size for array in arrays] for arrays in (outputs, expected))
    if sizes != expected_sizes:
        raise Failure(f"wrong output: sizes {sizes}, not {expected_sizes}")
    # Some engines drop the batch axis. NumPy's max and min keep a NaN, and the comparisons then fail.
    pairs = [
        (actual.reshape(reference.shape), reference)
        for actual, reference in zip(outputs, expected, strict=True)
    ]
    if precision == "fp32":
        error = float(np.max([relative_error(*pair) for pair in pairs]))
        if not error <= FP32_TOLERANCE:
            raise Failure(f"wrong output: error {error:.1e}, above {FP32_TOLERANCE:.0e}")
        return error
    min_cosine = float(np.min([cosine(*pair) for pair in pairs]))
    if not min_cosine >= INT8_MIN_COSINE:
        raise Failure(f"wrong output: cosine {min_cosine:.3f}, below {INT8_MIN_COSINE}")
    return min_cosine
