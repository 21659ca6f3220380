"""The recipes on trained models, beside ONNX Runtime's quantizer. Start it with bench/quantization."""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from bench.common.repository import REPOSITORY, run_script

PROGRAM, HUB, ZOO = (REPOSITORY / "build" / part for part in ("release/bin/edgewise", "hub", "zoo"))
ORT_QUANTIZE = (sys.executable, "-m", "bench.compiler.ort_quantize")
SQNR_SAMPLES = 100
# The file under DATA or among the exports, its dataset, and its preprocessing.
MODELS: dict[str, tuple[str | Path, str, str]] = {
    "resnet8": ("models/resnet8_cifar10_nhwc.onnx", "cifar10", "raw"),
    "resnet20": ("cifar10/resnet20.onnx", "cifar10", "imagenet --resize 32"),
    "mobilenet_v1": ("models/mobilenet_v1_025_128_nhwc.onnx", "imagenet", "inception"),
    "squeezenet": ("models/squeezenet1_1_fp16.onnx", "imagenet", "caffe"),
    "resnet18": (HUB / "resnet18.onnx", "imagenet", "imagenet --resize 235 --interpolation bicubic"),
    "resnet50": (HUB / "resnet50.onnx", "imagenet", "imagenet --resize 235 --interpolation bicubic"),
    "vit_base": (HUB / "vit_base.onnx", "imagenet", "inception --fit stretch"),
}


def edgewise(*arguments: object) -> Any:
    done = subprocess.run(
        [str(word) for word in (PROGRAM, *arguments, "--json")], capture_output=True, text=True
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def run_measured(*command: object) -> tuple[float, float]:
    """Runs a command, and returns its seconds and peak megabytes."""
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *map(str, command)], capture_output=True, text=True
    )
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, int(done.stderr.splitlines()[-1]) * 1024 / 1e6


def preprocess_image(image: Image.Image, steps: dict[str, Any]) -> NDArray[np.float32]:
    """Applies the preprocessing that edgewise reports. The result is channels-last."""
    side, resample = steps["width"], Image.Resampling[steps["interpolation"].upper()]
    width, height = (steps["resize"] * length // min(image.size) or side for length in image.size)
    left, top = (width - side) // 2, (height - side) // 2
    pixels = np.array(
        image.convert("RGB").resize((width, height), resample).crop((left, top, left + side, top + side))
    )
    values = (pixels[..., :: -1 if steps["bgr"] else 1] / steps["divisor"] - steps["mean"]) / steps["std"]
    return np.asarray(values, np.float32)


def labelled_images(data: Path, kind: str) -> list[list[tuple[Image.Image, int]]]:
    """The calibration images, and the evaluation images."""
    if kind == "cifar10":
        batches = (
            np.fromfile(data / kind / f"{name}_batch.bin", np.uint8).reshape(-1, 3073)
            for name in ("calib", "test")
        )
        return [
            [(Image.fromarray(row[1:].reshape(3, 32, 32).transpose(1, 2, 0)), row[0]) for row in rows]
            for rows in batches
        ]
    rows = [line.split() for line in (data / kind / "labels.txt").read_text().splitlines()]
    images = [(Image.open(data / kind / name).copy(), int(label)) for name, label in rows]
    return [images[::5], [image for index, image in enumerate(images) if index % 5]]


def logits_of(model: Path, inputs: NDArray[Any]) -> NDArray[Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return np.array(
        [session.run(None, {session.get_inputs()[0].name: row[None]})[0].ravel() for row in inputs]
    )


@dataclass
class Experiment:
    """A float32 model that ends in its logits, and the tensors that both quantizers are given."""

    folder: Path

    @staticmethod
    def of(name: str, data: Path, folder: Path) -> "Experiment":
        file, kind, preprocess = MODELS[name]
        experiment = Experiment(folder / name)
        edgewise("quantize", data / file, "--recipe", "fp32", "-o", experiment.model)
        model = onnx.load(experiment.model)
        graph = model.graph
        for port in graph.input:  # a float16 model casts its input first
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        onnx.save(model, experiment.model)
        if heads := [node.input[0] for node in graph.node[-4:] if node.op_type == "Softmax"]:
            edgewise(
                "quantize",
                experiment.model,
                "--recipe",
                "fp32",
                "--outputs",
                heads[0],
                "-o",
                folder / "cut.onnx",
            )
            (folder / "cut.onnx").replace(experiment.model)
        flags = ["--data", data / "imagenet", "--limit", 1, "--no-labels", "--against", experiment.model]
        flags += ["--task", "classification"]  # not detected once the Softmax is cut off
        steps = edgewise("eval", experiment.model, *flags, "--preprocess", *preprocess.split())["preprocess"]
        order = (0, 3, 1, 2) if graph.input[0].type.tensor_type.shape.dim[1].dim_value == 3 else (0, 1, 2, 3)
        for part, images in zip(("calib", "scored"), labelled_images(data, kind), strict=True):
            np.save(
                experiment.folder / part,
                np.array([preprocess_image(image, steps) for image, _ in images]).transpose(order).copy(),
            )
            np.save(experiment.folder / "labels", [label for _, label in images])
        return experiment

    @property
    def model(self) -> Path:
        return self.folder / "float.onnx"

    def array(self, name: str) -> NDArray[Any]:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))

    def sweep(self, recipes: str) -> list[Any]:
        data = (
            "--data",
            self.folder / "scored.npy",
            "--labels",
            self.folder / "labels.npy",
            "--calib",
            self.folder / "calib.npy",
        )
        rows = edgewise("sweep", self.model, *data, "--recipes", recipes, "-o", self.folder)["results"]
        if failed := [row for row in rows if row["status"] != "ok"]:
            raise SystemExit(f"{failed[0]['recipe']}: {failed[0]['reason']}")
        return list(rows)

    def sqnr_of(self, model: Path) -> float:
        inputs = self.array("scored")[:: len(self.array("scored")) // SQNR_SAMPLES]
        if not (self.folder / "logits.npy").exists():
            np.save(self.folder / "logits", logits_of(self.model, inputs))
        expected = self.array("logits")
        return float(10 * np.log10((expected**2).sum() / ((logits_of(model, inputs) - expected) ** 2).sum()))


def format_change(change: dict[str, float]) -> str:
    return "{:+.2f} [{:+.2f}, {:+.2f}]".format(*(100 * change[key] for key in ("value", "low", "high")))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compare_int8(name: str, experiment: Experiment) -> None:
    baseline, ours = experiment.sweep("int8")
    theirs = {}
    for method, scope in itertools.product(
        ("MinMax", "Percentile", "Entropy"), ([], ["--conv-and-matmul-only"])
    ):
        files = (experiment.model, experiment.folder / "calib.npy", experiment.folder / "theirs.onnx")
        run_measured(*ORT_QUANTIZE, *files, "--method", method, "--at-once", 10, *scope)
        theirs[" ".join([method, *scope])] = experiment.sqnr_of(files[2])
    best = max(theirs, key=lambda recipe: theirs[recipe])
    sqnr, integers = experiment.sqnr_of(Path(ours["model"])), ours["quantized"]["integer_macs"]
    print_row(
        name,
        f"{baseline['metrics']['top1']:.2%}",
        format_change(ours["change"]["top1"]),
        f"{integers:.0%}",
        f"{sqnr:.1f}",
        f"{theirs[best]:.1f} ({best})",
    )


def list_recipes(name: str, experiment: Experiment, recipes: str) -> None:
    rows = experiment.sweep(recipes)
    for row in rows:
        onnx.checker.check_model(row["model"], full_check=True)
        ort_top1 = (
            logits_of(Path(row["model"]), experiment.array("scored")).argmax(1) == experiment.array("labels")
        ).mean()
        change, shares = row["change"]["top1"], row["quantized"]
        if not change["low"] - 1e-9 <= ort_top1 - rows[0]["metrics"]["top1"] <= change["high"] + 1e-9:
            print(f"{row['recipe']}: ONNX Runtime's top-1 is outside the interval", flush=True)
        speed = (
            "emulated"
            if row["emulated"]
            else f"{rows[0]['latency_ms']['median'] / row['latency_ms']['median']:.2f}"
        )
        by_type = ", ".join(f"{share:.0%} {kind}" for kind, share in shares["weights_by_type"].items())
        print_row(
            name,
            row["recipe"],
            f"{row['metrics']['top1']:.2%}",
            format_change(change),
            f"{ort_top1:.2%}",
            f"{row['size_bytes'] / 1e6:.2f}",
            speed,
            by_type,
        )


def time_calibration(data: Path, folder: Path) -> None:
    if not (ZOO / "mobilenet_v2.onnx").exists():
        run_script("tools/export_zoo", ZOO, "mobilenet_v2")
    files = sorted(path for path in (data / "imagenet").iterdir() if path.suffix != ".txt")
    (folder / "images.txt").write_text("".join(f"{files[index % len(files)]}\n" for index in range(1280)))
    for model in (HUB / "resnet18.onnx", ZOO / "mobilenet_v2.onnx"):
        command = (
            "quantize",
            model,
            "--recipe",
            "int8-entropy",
            "--calib",
            folder / "images.txt",
            "--preprocess",
            "imagenet",
            "-o",
            folder / "ours.onnx",
        )
        steps = edgewise(*command, "--calib-samples", 1)["preprocess"]
        np.save(
            folder / "samples",
            np.array([preprocess_image(Image.open(file), steps).transpose(2, 0, 1) for file in files[:128]]),
        )
        few, many = (
            run_measured(PROGRAM, *command, "--fresh", "--calib-samples", count) for count in (128, 1280)
        )
        theirs = run_measured(
            *ORT_QUANTIZE, model, folder / "samples.npy", folder / "theirs.onnx", "--method", "Entropy"
        )
        print_row(
            model.stem,
            f"{few[0]:.1f} s",
            f"{theirs[0] / few[0]:.1f}",
            *(f"{run[1]:.0f} MB" for run in (few, many, theirs)),
        )


def run_auto(data: Path, folder: Path) -> None:
    flags = ("--recipe", "auto", "-o", folder / "auto.onnx")
    for model, budget, scoring in (
        (
            HUB / "resnet18.onnx",
            0.1,
            ("--data", data / "imagenet", "--no-labels", "--preprocess", HUB / "resnet18.json"),
        ),
        (data / "models/yolox_nano.onnx", 1, ("--data", data / "coco", "--decoder", "yolox")),
    ):
        # The detector has few labelled images, so all of them go to evaluation.
        calibration = ("--calib", data / "imagenet") if "--decoder" in scoring else ()
        start = time.perf_counter()
        found = edgewise("quantize", model, *flags, *scoring, *calibration, "--max-drop", budget, "--fresh")
        seconds, search = time.perf_counter() - start, found["search"]
        on_all_samples = edgewise("eval", folder / "auto.onnx", "--against", model, *scoring)["change"][
            search["figure"]
        ]
        float_layers = sum(layer["raised"] for layer in search["layers"])
        print_row(
            model.stem,
            search["figure"],
            budget,
            float_layers,
            f"{found['quantized']['integer_macs']:.1%}",
            format_change(search["change"]),
            format_change(on_all_samples),
            f"{seconds:.0f} s",
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/quantization", description=__doc__)
    parser.add_argument(
        "data", type=lambda path: Path(path).resolve(), help="holds models/, imagenet/, cifar10/ and coco/"
    )
    parser.add_argument("--parts", default="int8,recipes,calibration,auto", help="default: all four")
    parser.add_argument("--models", help="default: all for int8, and resnet18 for recipes")
    parser.add_argument("--recipes", default="all")
    arguments = parser.parse_args()
    parts, data = arguments.parts.split(","), arguments.data
    with tempfile.TemporaryDirectory(prefix="edgewise-bench-") as temporary:
        folder = Path(temporary)
        if "int8" in parts:
            print_row("Model", "Float", "int8", "Integer MACs", "SQNR dB", "ONNX Runtime's best")
            for name in arguments.models.split(",") if arguments.models else MODELS:
                compare_int8(name, Experiment.of(name, data, folder))
        if "recipes" in parts:
            print_row("Model", "Recipe", "Top-1", "Change", "In ONNX Runtime", "MB", "Speed", "Weights")
            for name in (arguments.models or "resnet18").split(","):
                list_recipes(name, Experiment.of(name, data, folder), arguments.recipes)
        if "calibration" in parts:
            print_row(
                "Model", "128 images", "Speedup over ONNX Runtime", "Memory", "At 1,280", "ONNX Runtime's"
            )
            time_calibration(data, folder)
        if "auto" in parts:
            print_row(
                "Model", "Metric", "Budget", "In float", "Integer MACs", "Held out", "All samples", "Time"
            )
            run_auto(data, folder)


if __name__ == "__main__":
    main()
