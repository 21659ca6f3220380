"""ONNX Runtime: at its best as a peer, and with its optimisations off as the oracle."""

import itertools
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime
from engines import WARMUP_RUNS, Candidate, Precision
from onnxruntime import quantization
from zoo import Array, Network

_LEVELS = onnxruntime.GraphOptimizationLevel


def _session(model: Path, level: Any, threads: int, exact_u8s8: bool = False) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if exact_u8s8:  # without this, u8s8 sums saturate on CPUs that lack VNNI
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def oracle(model: Path) -> Any:
    return _session(model, _LEVELS.ORT_DISABLE_ALL, threads=1)


def reference_outputs(network: Network) -> list[Array]:
    return list(oracle(network.model).run(None, {network.input_name: network.sample}))


class _CalibrationReader:
    def __init__(self, network: Network) -> None:
        self._feeds = ({network.input_name: sample} for sample in network.calibration)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


@dataclass(frozen=True)
class _Model:
    label: str
    path: Path
    network: Network
    threads: int
    exact_u8s8: bool = False

    def median_ms(self, runs: int) -> float:
        # The session ends with this call, so that its threads never spin beside another engine's.
        session = _session(self.path, _LEVELS.ORT_ENABLE_ALL, self.threads, self.exact_u8s8)
        # Bound buffers spare it the copies that edgewise's timings leave out too.
        binding = session.io_binding()
        binding.bind_cpu_input(self.network.input_name, self.network.sample)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        seconds = []
        for _ in range(WARMUP_RUNS + runs):
            start = time.perf_counter()
            session.run_with_iobinding(binding)
            seconds.append(time.perf_counter() - start)
        return 1e3 * statistics.median(seconds[WARMUP_RUNS:])


@dataclass(frozen=True)
class OnnxRuntime:
    threads: int
    name: str = f"ONNX Runtime {onnxruntime.__version__}"

    def candidates(self, network: Network, precision: Precision) -> list[Candidate]:
        if precision == "fp32":
            return [_Model("", network.model, network, self.threads)]
        prepared = network.folder / "ort.onnx"
        # The shapes are fixed, so ONNX's own inference finds them all.
        quantization.quant_pre_process(network.model, prepared, skip_symbolic_shape=True)
        choices = itertools.product(("u8s8", "u8u8"), ("QDQ", "QOperator"))
        return [self._quantized(network, prepared, types, form) for types, form in choices]

    def _quantized(self, network: Network, prepared: Path, types: str, form: str) -> Candidate:
        path = network.folder / f"ort-{types}-{form}.onnx"
        signed = types == "u8s8"
        quantization.quantize_static(
            prepared,
            path,
            _CalibrationReader(network),
            quant_format=quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8 if signed else quantization.QuantType.QUInt8,
        )
        return _Model(f"{types} {form}", path, network, self.threads, exact_u8s8=signed)
