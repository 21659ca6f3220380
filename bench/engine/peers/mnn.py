"""MNN, with models from its own converter and quantizer."""

import json
from importlib import metadata
from pathlib import Path
from typing import Any

import MNN
import numpy as np
from numpy.typing import NDArray

from bench.common.cache import cached_folder
from bench.common.network import MEAN, SAME_FILE, STD, Array, Feeds, Network

# "ema" is a calibration method; "dynamic" stores int8 weights and quantizes each input as it runs.
RECIPES = {"fp32": ("fp32",), "int8": ("ema", "dynamic")}

# The runtime manager takes these as numbers, and silently ignores their names.
_CPU, _NORMAL, _HIGH, _LOW = 0, 0, 1, 2


def _run_tool(name: str, *arguments: object, output: Path) -> None:
    import _tools  # the commands that wrap this module send telemetry, with no opt-out

    getattr(_tools, name)([name, *map(str, arguments)])
    if not output.exists():
        raise ValueError(f"{name} wrote no model")


def _from_onnx(model: Path, output: Path, *options: object) -> None:
    files = ("--framework", "ONNX", "--modelFile", model, "--MNNModel", output)
    _run_tool("mnnconvert", *files, "--optimizePrefer", 2, *options, output=output)


def _calibrate(network: Network, recipe: str, output: Path) -> None:
    if not network.images.exists():
        raise ValueError("the benchmark calibrates MNN only on images")
    (image,) = network.sample().values()
    height, width = image.shape[2:]
    settings = {
        "path": f"{network.images}/",
        "format": "RGB",
        "height": height,
        "width": width,
        "mean": (255 * MEAN).tolist(),
        "normal": (1 / (255 * STD)).tolist(),
        "batch_size": 1,
        "feature_quantize_method": recipe.upper(),
        "weight_quantize_method": "MAX_ABS",
    }
    file = output.with_name("settings.json")
    file.write_text(json.dumps(settings))
    _run_tool("mnnquant", convert(network, "fp32"), output, file, output=output)


def convert(network: Network, recipe: str) -> Path:
    def fill(folder: Path) -> None:
        if recipe in ("fp32", SAME_FILE):
            _from_onnx(network.model, folder / "model.mnn")
        elif recipe == "dynamic":
            _from_onnx(network.model, folder / "model.mnn", "--weightQuantBits", 8)
        else:
            _calibrate(network, recipe, folder / "model.mnn")

    return cached_folder(network.folder / f"mnn-{metadata.version('mnn')}" / recipe, fill) / "model.mnn"


def _as_variable(value: NDArray[Any]) -> Any:
    if value.dtype == np.int64:  # the converter narrows these inputs
        return MNN.expr.const(value.astype(np.int32), value.shape, MNN.expr.NCHW, MNN.expr.int)
    return MNN.expr.const(value, value.shape, MNN.expr.NCHW)


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        settings = {
            "backend": _CPU,
            "numThread": threads,
            "precision": _HIGH if recipe == "fp32" else _NORMAL,
        }
        if recipe in ("dynamic", SAME_FILE):
            settings["memory"] = _LOW  # otherwise MNN dequantizes the weights at load
        self._runtime = MNN.nn.create_runtime_manager((settings,))
        self._module = MNN.nn.load_module_from_file(
            str(model),
            network.input_names(),
            network.output_names(),
            runtime_manager=self._runtime,
            shape_mutable=False,
        )
        self.feed(network.sample())

    def feed(self, feeds: Feeds) -> None:
        self._inputs = [_as_variable(value) for value in feeds.values()]

    def run(self) -> None:
        self._outputs = self._module.forward(self._inputs)

    def outputs(self) -> list[Array]:
        return [MNN.expr.convert(output, MNN.expr.NCHW).read().copy() for output in self._outputs]
