"""OpenVINO's CPU plug-in, set for latency."""

from importlib import metadata
from pathlib import Path
from typing import Any

import openvino

from bench.common.cache import cached_folder
from bench.common.network import SAME_FILE, Array, Feeds, Network

# "nncf-weights" compresses only the weights, as is usual for language models. The "ort-" recipes are
# ONNX Runtime's files.
RECIPES = {
    "fp32": ("fp32",),
    "int8": (
        "nncf",
        "nncf-transformer",
        "nncf-weights",
        "ort-u8s7-qdq",
        "ort-u8s7-qdq-dense",
        "ort-u8s7-dynamic",
    ),
}


def _quantize(network: Network, recipe: str) -> Any:
    import nncf  # here, or it would count towards the peak memory of a session

    if recipe != "nncf" and not network.has_matmul():
        raise ValueError("there is no MatMul, so this is no transformer")
    model = openvino.Core().read_model(network.model)
    if recipe == "nncf-weights":
        return nncf.compress_weights(model)
    return nncf.quantize(
        model,
        nncf.Dataset(network.calibration()),
        subset_size=len(network.calibration()),
        model_type=nncf.ModelType.TRANSFORMER if recipe == "nncf-transformer" else None,
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE,  # 7-bit weights: the same kernels, but no sum saturates
            disable_bias_correction=True,  # it is slow, and changes only the values of biases
        ),
    )


def convert(network: Network, recipe: str) -> Path:
    def fill(folder: Path) -> None:
        openvino.save_model(_quantize(network, recipe), folder / "model.xml", compress_to_fp16=False)

    if recipe in ("fp32", SAME_FILE):
        return network.model
    if recipe.startswith("ort-"):
        from bench.engine.peers import onnxruntime

        return onnxruntime.convert(network, recipe.removeprefix("ort-"))
    folder = network.folder / f"nncf-{metadata.version('nncf')}" / recipe
    return cached_folder(folder, fill) / "model.xml"


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # or two virtual cores may count as one
        }
        if recipe.endswith("fp32"):
            settings["INFERENCE_PRECISION_HINT"] = "f32"  # the default is bf16 or fp16 where the CPU has it
        self._request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        self.feed(network.sample())

    def feed(self, feeds: Feeds) -> None:
        for name, value in feeds.items():
            self._request.get_tensor(name).data[...] = value

    def run(self) -> None:
        self._request.infer(share_outputs=True)

    def outputs(self) -> list[Array]:
        return [tensor.data for tensor in self._request.output_tensors]
