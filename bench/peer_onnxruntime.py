"""ONNX Runtime: at its best as a peer, and with its optimisations off as the oracle."""

from functools import cached_property
from pathlib import Path
from typing import Any

import onnxruntime
from cache import made
from network import Array, Network

# A name lists its choices. u8s7 is u8s8 with weights of 7 bits: the same kernels, whose sums then never
# saturate and fail the check. "dense" leaves all but convolutions and matrix products in float; "dynamic"
# quantizes only matrix products, as they run.
RECIPES = {
    "fp32": ("fp32",),
    "int8": ("u8s7-qdq", "u8s7-qoperator", "u8s7-qdq-dense", "u8u8-qdq", "u8u8-qoperator", "u8s7-dynamic"),
}

_FOLDER = f"onnxruntime-{onnxruntime.__version__}"
_LEVELS = onnxruntime.GraphOptimizationLevel


def _session(model: Path, level: Any, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def oracle(model: Path) -> Any:
    return _session(model, _LEVELS.ORT_DISABLE_ALL, threads=1)


class _CalibrationReader:
    def __init__(self, network: Network) -> None:
        self._feeds = ({network.input_name(): sample} for sample in network.calibration())

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _quantize(network: Network, choices: list[str], output: Path) -> None:
    # Imported here, or it would count towards the peak memory of a session.
    from onnxruntime import quantization

    def preprocess(folder: Path) -> None:
        # The shapes are fixed, so ONNX's own inference finds them all.
        quantization.quant_pre_process(network.model, folder / "model.onnx", skip_symbolic_shape=True)

    model = made(network.folder / _FOLDER / "preprocessed", preprocess) / "model.onnx"
    weights = {
        "per_channel": "u8s7" in choices,  # 8 bits pass the check with one scale, its default
        "reduce_range": "u8s7" in choices,
        "weight_type": quantization.QuantType.QUInt8 if "u8u8" in choices else quantization.QuantType.QInt8,
    }
    if "dynamic" in choices:
        if not network.has_matmul():
            raise ValueError("there is no MatMul, so the network would stay in float")
        quantization.quantize_dynamic(model, output, op_types_to_quantize=["MatMul"], **weights)
        return
    quantization.quantize_static(
        model,
        output,
        _CalibrationReader(network),
        quant_format=quantization.QuantFormat["QDQ" if "qdq" in choices else "QOperator"],
        # Relu and Clip vanish into the range of the output before them.
        op_types_to_quantize=["Conv", "Gemm", "MatMul", "Relu", "Clip"] if "dense" in choices else None,
        activation_type=quantization.QuantType.QUInt8,
        # Recipes that quantize the same tensors share one calibration.
        calibration_cache_path=model.with_name(f"ranges-{'-'.join(choices[1:])}.json"),
        **weights,
    )


def convert(network: Network, recipe: str) -> Path:
    if recipe == "fp32":
        return network.model
    folder = network.folder / _FOLDER / recipe
    return (
        made(folder, lambda draft: _quantize(network, recipe.split("-"), draft / "model.onnx")) / "model.onnx"
    )


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        self._session = _session(model, _LEVELS.ORT_ENABLE_ALL, threads)
        self._network = network

    @cached_property
    def _binding(self) -> Any:
        """Made by the first run, so that the load time is that of the session's creation alone."""
        binding = self._session.io_binding()
        self._sample = self._network.sample()
        binding.bind_cpu_input(self._network.input_name(), self._sample)
        for output in self._session.get_outputs():
            binding.bind_output(output.name)
        return binding

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> list[Array]:
        return [output.numpy() for output in self._binding.get_outputs()]
