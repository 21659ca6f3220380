"""ONNX Runtime's CPU execution provider, with all graph optimizations."""

from functools import cached_property
from pathlib import Path
from typing import Any

import onnxruntime

from bench.common.cache import cached_folder
from bench.common.network import SAME_FILE, Array, Feeds, Network
from bench.common.ort import create_session

# A recipe's name lists its options. u8s7 is u8s8 with 7-bit weights (reduce_range), which runs the same
# kernels without the saturation that would fail the check. "dense" quantizes only convolutions and matrix
# products; "dynamic" is dynamic quantization of matrix products and LSTMs.
RECIPES = {
    "fp32": ("fp32",),
    "int8": ("u8s7-qdq", "u8s7-qoperator", "u8s7-qdq-dense", "u8u8-qdq", "u8u8-qoperator", "u8s7-dynamic"),
}

_FOLDER = f"onnxruntime-{onnxruntime.__version__}"


class _CalibrationReader:
    def __init__(self, network: Network) -> None:
        self._feeds = iter(network.calibration())

    def get_next(self) -> Feeds | None:
        return next(self._feeds, None)


def _quantize(network: Network, choices: list[str], output: Path) -> None:
    # Imported here, or the module would count towards the peak memory of a session.
    from onnxruntime import quantization

    def preprocess(folder: Path) -> None:
        # The shapes are fixed, so ONNX's own inference finds them all.
        quantization.quant_pre_process(network.model, folder / "model.onnx", skip_symbolic_shape=True)

    model = cached_folder(network.folder / _FOLDER / "preprocessed", preprocess) / "model.onnx"
    weights = {
        "per_channel": "u8s7" in choices,  # 8-bit weights pass the check with per-tensor scales
        "reduce_range": "u8s7" in choices,
        "weight_type": quantization.QuantType.QUInt8 if "u8u8" in choices else quantization.QuantType.QInt8,
    }
    if "dynamic" in choices:
        if not network.has_matmul():
            raise ValueError("there is no MatMul, so the network would stay in float")
        quantization.quantize_dynamic(model, output, op_types_to_quantize=["MatMul", "LSTM"], **weights)
        return
    quantization.quantize_static(
        model,
        output,
        _CalibrationReader(network),
        quant_format=quantization.QuantFormat["QDQ" if "qdq" in choices else "QOperator"],
        # Relu and Clip are folded into the preceding output's range.
        op_types_to_quantize=["Conv", "Gemm", "MatMul", "Relu", "Clip"] if "dense" in choices else None,
        activation_type=quantization.QuantType.QUInt8,
        # Recipes that quantize the same tensors share one calibration.
        calibration_cache_path=model.with_name(f"ranges-{'-'.join(choices[1:])}.json"),
        **weights,
    )


def convert(network: Network, recipe: str) -> Path:
    if recipe in ("fp32", SAME_FILE):
        return network.model
    folder = network.folder / _FOLDER / recipe
    return (
        cached_folder(folder, lambda staging: _quantize(network, recipe.split("-"), staging / "model.onnx"))
        / "model.onnx"
    )


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        self._session = create_session(model, threads, optimize=True)
        self._network = network

    @cached_property
    def _binding(self) -> Any:
        """Created in the first run, so that the load time covers only the session's creation."""
        binding = self._session.io_binding()
        self._bind(binding, self._network.sample())
        for output in self._session.get_outputs():
            binding.bind_output(output.name)
        return binding

    def _bind(self, binding: Any, feeds: Feeds) -> None:
        self._feeds = feeds  # the binding does not keep them alive
        for name, value in feeds.items():
            binding.bind_cpu_input(name, value)

    def feed(self, feeds: Feeds) -> None:
        self._bind(self._binding, feeds)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> list[Array]:
        return [output.numpy() for output in self._binding.get_outputs()]
