"""MNN, with models from its own converter and quantizer."""

import json
from importlib import metadata
from pathlib import Path

import MNN

from bench.common.cache import cached_folder
from bench.common.network import MEAN, STD, Array, Network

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
    height, width = network.sample().shape[2:]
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
        if recipe == "fp32":
            _from_onnx(network.model, folder / "model.mnn")
        elif recipe == "dynamic":
            _from_onnx(network.model, folder / "model.mnn", "--weightQuantBits", 8)
        else:
            _calibrate(network, recipe, folder / "model.mnn")

    return cached_folder(network.folder / f"mnn-{metadata.version('mnn')}" / recipe, fill) / "model.mnn"


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        settings = {
            "backend": _CPU,
            "numThread": threads,
            "precision": _HIGH if recipe == "fp32" else _NORMAL,
        }
        if recipe == "dynamic":
            settings["memory"] = _LOW  # otherwise MNN dequantizes the weights at load
        self._runtime = MNN.nn.create_runtime_manager((settings,))
        self._module = MNN.nn.load_module_from_file(
            str(model),
            [network.input_name()],
            network.output_names(),
            runtime_manager=self._runtime,
            shape_mutable=False,
        )
        self._sample = network.sample()
        self._input = MNN.expr.const(self._sample, self._sample.shape, MNN.expr.NCHW)

    def run(self) -> None:
        self._outputs = self._module.forward([self._input])

    def outputs(self) -> list[Array]:
        return [MNN.expr.convert(output, MNN.expr.NCHW).read().copy() for output in self._outputs]
