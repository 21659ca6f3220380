"""A time counts only if the answer is right."""

from dataclasses import replace

import numpy as np
from engines import ISAS, Edgewise
from peer_onnxruntime import reference_outputs
from zoo import Array, Network

TOLERANCE = 1e-4  # of the largest value


def relative_error(ours: Array, theirs: Array) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max()) if ours.shape == theirs.shape else np.inf


def check_network(edgewise: Edgewise, network: Network) -> bool:
    """Prints what was found, and returns whether all is well."""
    _, best_isa = replace(edgewise, isa=None).run(network, "fp32")
    isas = ISAS[: ISAS.index(best_isa) + 1]
    expected = reference_outputs(network)
    errors, int8_results = [], set()
    for isa in isas:
        for threads in (1, 2):
            engine = replace(edgewise, isa=isa, threads=threads)
            for ours, theirs in zip(engine.run(network, "fp32")[0], expected, strict=True):
                errors.append(relative_error(ours, theirs))
            int8_results.add(b"".join(output.tobytes() for output in engine.run(network, "int8")[0]))
    error = np.max(errors)  # unlike max(), this keeps a NaN
    close, exact = bool(error <= TOLERANCE), len(int8_results) == 1
    print(
        f"{network.name:<16} fp32 error {error:.1e} {'ok' if close else 'TOO LARGE'};"
        f" int8 bits {'the same' if exact else 'DIFFER'} on {', '.join(isas)} with 1 and 2 threads",
        flush=True,
    )
    return close and exact
