"""LiteRT, which runs on XNNPACK, with models from onnx2tf and TensorFlow's converter."""

import subprocess
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from bench.common.cache import cached_folder, content_hash
from bench.common.network import Array, Network
from bench.common.repository import REPOSITORY

# "static" is calibrated; "dynamic" stores int8 weights and quantizes each input as it runs.
RECIPES = {"fp32": ("fp32",), "int8": ("static", "dynamic")}


def convert(network: Network, recipe: str) -> Path:
    def fill(folder: Path) -> None:
        command = [Path(__file__).with_name("convert_litert"), network.model, network.folder, folder]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            last_line = done.stderr.strip().rpartition("\n")[2]
            raise ValueError(f"convert_litert ended with status {done.returncode}: {last_line}")

    converter = content_hash(REPOSITORY / "requirements/litert-converter.txt")
    folder = cached_folder(network.folder / f"onnx2tf-{converter}", fill)
    if (failure := folder / f"{recipe}.failure").exists():
        raise ValueError(failure.read_text())
    return folder / f"{recipe}.tflite"


class Session:
    def __init__(self, network: Network, recipe: str, model: Path, threads: int) -> None:
        self._interpreter = Interpreter(str(model), num_threads=threads)
        self._interpreter.allocate_tensors()
        (port,) = self._interpreter.get_input_details()
        self._interpreter.set_tensor(port["index"], network.sample().transpose(0, 2, 3, 1))

    def run(self) -> None:
        self._interpreter.invoke()

    def outputs(self) -> list[Array]:
        return [
            self._interpreter.get_tensor(port["index"]) for port in self._interpreter.get_output_details()
        ]
