"""LiteRT, which runs on XNNPACK, with models from onnx2tf and TensorFlow's converter."""

import subprocess
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bench.common.cache import cached_folder, content_hash
from bench.common.network import SAME_FILE, Array, Feeds, Network
from bench.common.repository import REPOSITORY

# "static" is calibrated; "dynamic" stores int8 weights and quantizes each input as it runs.
RECIPES = {"fp32": ("fp32",), "int8": ("static", "dynamic")}


def convert(network: Network, recipe: str) -> Path:
    def fill(folder: Path) -> None:
        command = [Path(__file__).with_name("convert_litert"), network.model, network.folder, folder]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:  # the models that it wrote before that are still good
            last_line = done.stderr.strip().rpartition("\n")[2]
            (folder / "exit.failure").write_text(
                f"convert_litert ended with status {done.returncode}: {last_line}"
            )

    converter = content_hash(REPOSITORY / "requirements/litert-converter.txt")
    folder = cached_folder(network.folder / f"onnx2tf-{converter}", fill)
    name = "fp32" if recipe == SAME_FILE else recipe  # that conversion quantizes nothing
    if (model := folder / f"{name}.tflite").exists():
        return model
    failure = model.with_suffix(".failure")
    raise ValueError((failure if failure.exists() else folder / "exit.failure").read_text())


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        self._interpreter = Interpreter(str(model), num_threads=threads)
        self._interpreter.allocate_tensors()
        self._network, self._takes_image = network, network.takes_image()
        self.feed(network.sample())

    def feed(self, feeds: Feeds) -> None:
        ports = self._interpreter.get_input_details()
        for port, value in zip(ports, feeds.values(), strict=True):
            self._interpreter.set_tensor(
                port["index"], value.transpose(0, 2, 3, 1) if self._takes_image else value
            )

    def run(self) -> None:
        self._interpreter.invoke()

    def outputs(self) -> list[Array]:
        outputs = []
        for port, expected in zip(
            self._interpreter.get_output_details(), self._network.expected(), strict=True
        ):
            output = self._interpreter.get_tensor(port["index"])
            # onnx2tf leaves the channels of a feature map last.
            outputs.append(output if output.shape == expected.shape else np.moveaxis(output, -1, 1))
        return outputs
