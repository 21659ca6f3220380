"""A time counts only if the answer is right."""

import numpy as np
from network import Array, Failure, Precision

# Errors are fractions of an output's largest value.
TOLERANCE = 1e-4  # what edgewise holds itself to
# What every engine must meet to be timed. Random weights amplify rounding, so tighter bounds would shut out
# right answers: on retinanet_r50, MNN is off by 3e-3 in fp32; on efficientnet_b0, exact int8 reaches 0.88.
FP32_TOLERANCE = 1e-2
INT8_LEAST_COSINE = 0.5


def relative_error(ours: Array, theirs: Array) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max()) if ours.shape == theirs.shape else np.inf


def cosine(ours: Array, theirs: Array) -> float:
    """Of the outputs less their means, so that a large common bias cannot pass for agreement."""
    with np.errstate(all="ignore"):  # a constant or infinite output gives NaN, which fails
        return float(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1])


def agreement(outputs: list[Array], expected: list[Array], precision: Precision) -> float:
    """The worst output's error in fp32, or its cosine in int8. Raises Failure if that is out of bounds."""
    sizes, right_sizes = ([array.size for array in arrays] for arrays in (outputs, expected))
    if sizes != right_sizes:
        raise Failure(f"wrong output: sizes {sizes}, not {right_sizes}")
    # Some engines drop the batch axis. NumPy's max and min keep a NaN, and the comparisons then fail.
    pairs = [(ours.reshape(theirs.shape), theirs) for ours, theirs in zip(outputs, expected, strict=True)]
    if precision == "fp32":
        error = float(np.max([relative_error(*pair) for pair in pairs]))
        if not error <= FP32_TOLERANCE:
            raise Failure(f"wrong output: error {error:.1e}, above {FP32_TOLERANCE:.0e}")
        return error
    least = float(np.min([cosine(*pair) for pair in pairs]))
    if not least >= INT8_LEAST_COSINE:
        raise Failure(f"wrong output: cosine {least:.3f}, below {INT8_LEAST_COSINE}")
    return least
