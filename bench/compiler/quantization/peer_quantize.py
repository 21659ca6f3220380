"""The other tools' quantizers, as a command, so that each has a process whose time and memory are its own."""

import argparse
import logging
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnxruntime import quantization

from bench.compiler.quantization.task import Arrays, load_samples

# Relu and Clip are folded into the preceding output's range.
CONV_AND_MATMUL = ["Conv", "Gemm", "MatMul", "Relu", "Clip"]


class CalibrationReader:
    def __init__(self, samples: list[Arrays]) -> None:
        self._samples = samples
        self.set_range(0, len(self))

    def __len__(self) -> int:
        return len(self._samples)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._left = iter(self._samples[start_index:end_index])

    def get_next(self) -> Arrays | None:
        return next(self._left, None)


def limit_threads(threads: int) -> None:
    """Both quantizers make their own ONNX Runtime sessions, and have no option for the thread count."""
    create = onnxruntime.InferenceSession

    def create_limited(model: Any, sess_options: Any = None, *args: Any, **keywords: Any) -> Any:
        options = sess_options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return create(model, options, *args, **keywords)

    onnxruntime.InferenceSession = create_limited


def ort_static(arguments: argparse.Namespace) -> None:
    method, _, scope = arguments.recipe.partition("-")
    quantization.quantize_static(
        arguments.model,
        arguments.output,
        CalibrationReader(load_samples(arguments.samples)),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        op_types_to_quantize=CONV_AND_MATMUL if scope == "layers" else None,
        calibrate_method=quantization.CalibrationMethod[method],
        extra_options={"CalibStridedMinMax": arguments.at_once} if arguments.at_once else {},
    )


def ort_dynamic(arguments: argparse.Namespace) -> None:
    types = ["MatMul"] if arguments.recipe == "dynamic-matmul" else None
    quantization.quantize_dynamic(arguments.model, arguments.output, op_types_to_quantize=types)


def nncf_static(arguments: argparse.Namespace) -> None:
    import nncf  # here, or it would count towards ONNX Runtime's time and memory

    options = {
        "default": {},
        "mixed": {"preset": nncf.QuantizationPreset.MIXED},
        "transformer": {"model_type": nncf.ModelType.TRANSFORMER},
    }[arguments.recipe]
    samples = load_samples(arguments.samples)
    model = nncf.quantize(
        onnx.load(arguments.model), nncf.Dataset(samples), subset_size=len(samples), **options
    )
    onnx.save(model, arguments.output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=("ort", "nncf"))
    parser.add_argument("recipe")
    for name in ("model", "samples", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--at-once", type=int, help="samples whose activations are held together")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    limit_threads(arguments.threads)
    if arguments.tool == "nncf":
        nncf_static(arguments)
    elif arguments.recipe.startswith("dynamic"):
        ort_dynamic(arguments)
    else:
        ort_static(arguments)


if __name__ == "__main__":
    main()
