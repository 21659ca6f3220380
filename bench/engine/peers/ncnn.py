"""ncnn, with models from pnnx."""

import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from bench.common.cache import cached_folder
from bench.common.network import SAME_FILE, Array, Feeds, Network
from bench.engine.peers import ncnn_int8

# "dense" leaves the depthwise convolutions in float.
RECIPES = {"fp32": ("fp32",), "int8": ("int8", "int8-dense")}


def _net(model: Path, threads: int, true_fp32: bool) -> Any:
    net = ncnn.Net()
    net.opt.num_threads = threads
    if true_fp32:
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(str(model)) or net.load_model(str(model.with_suffix(".bin"))):
        raise ValueError("ncnn refuses the converted model")
    return net


def _extract(net: Any, inputs: list[Any], blobs: list[str]) -> list[Any]:
    with net.create_extractor() as extractor:
        for index, value in enumerate(inputs):
            extractor.input(f"in{index}", value)
        statuses, values = zip(*(extractor.extract(blob) for blob in blobs), strict=True)
    if any(statuses):
        raise ValueError(f"ncnn's run ended with status {min(statuses)}")
    return list(values)


def _as_mats(feeds: Feeds) -> list[Any]:
    """ncnn has no batch axis, and no 64-bit integers."""
    values = [value[0] if value.shape[0] == 1 else value for value in feeds.values()]
    narrowed = [value.astype(np.int32) if value.dtype == np.int64 else value for value in values]
    return [ncnn.Mat(value).clone() for value in narrowed]


def _run_pnnx(network: Network, folder: Path) -> None:
    # pnnx's Python package imports PyTorch, so its executable is run directly.
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    (folder / "source.onnx").symlink_to(network.model)  # pnnx writes beside its input
    command = [str(program), "source.onnx", "fp16=0", "ncnnparam=model.param", "ncnnbin=model.bin"]
    subprocess.run(command, cwd=folder, check=True)
    for by_product in folder.glob("source*"):
        by_product.unlink()


def _quantize(network: Network, model: Path, depthwise: bool, output: Path) -> None:
    net = _net(model, threads=1, true_fp32=True)
    net.opt.lightmode = False  # keeps every blob

    def largest_values(blobs: list[str]) -> list[float]:
        runs = (_extract(net, _as_mats(sample), blobs) for sample in network.calibration())
        return list(np.max([[np.abs(np.array(blob)).max() for blob in run] for run in runs], axis=0))

    ncnn_int8.quantize(model, largest_values, depthwise, output)


def convert(network: Network, recipe: str) -> Path:
    folder = network.folder / f"pnnx-{metadata.version('pnnx')}"
    model = cached_folder(folder / "fp32", lambda staging: _run_pnnx(network, staging)) / "model.param"
    if recipe in ("fp32", SAME_FILE):
        return model
    depthwise = recipe != "int8-dense"
    cached_folder(folder / recipe, lambda staging: _quantize(network, model, depthwise, staging / model.name))
    return folder / recipe / model.name


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        self._net = _net(model, threads, true_fp32=recipe == "fp32")
        self.feed(network.sample())
        self._blobs = [f"out{index}" for index in range(len(network.output_names()))]

    def feed(self, feeds: Feeds) -> None:
        self._inputs = _as_mats(feeds)

    def run(self) -> None:
        self._outputs = _extract(self._net, self._inputs, self._blobs)

    def outputs(self) -> list[Array]:
        return [np.array(output) for output in self._outputs]
