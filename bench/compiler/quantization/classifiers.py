"""Image classifiers, on ImageNet or CIFAR-10. Every quantizer gets the same preprocessed tensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

from bench.common.program import Program
from bench.compiler.quantization.float_models import write_logits_model
from bench.compiler.quantization.task import Classification, save_samples

LabelledImages = list[tuple[Image.Image, int]]


def imagenet_rows(data: Path) -> list[tuple[Path, int]]:
    rows = (line.split() for line in (data / "imagenet/labels.txt").read_text().splitlines())
    return [(data / "imagenet" / name, int(label)) for name, label in rows]


def preprocess_image(image: Image.Image, steps: dict[str, Any]) -> NDArray[np.float32]:
    """Applies the preprocessing that edgewise reports. The result is channels-last."""
    side, resample = steps["width"], Image.Resampling[steps["interpolation"].upper()]
    width, height = (steps["resize"] * length // min(image.size) or side for length in image.size)
    rounded = round if steps["rounding"] == "nearest" else int
    left, top = rounded((width - side) / 2), rounded((height - side) / 2)
    pixels = np.array(
        image.convert("RGB").resize((width, height), resample).crop((left, top, left + side, top + side))
    )
    values = (pixels[..., :: -1 if steps["bgr"] else 1] / steps["divisor"] - steps["mean"]) / steps["std"]
    return np.asarray(values, np.float32)


@dataclass
class ImageNet(Classification):
    preprocess: str = ""  # the value of --preprocess and any more flags; default: timm's configuration

    domain = "classifiers"

    def datasets(self) -> list[Path]:
        return [self.data / "imagenet/labels.txt", *(file for file, _ in imagenet_rows(self.data))]

    def images(self) -> tuple[LabelledImages, LabelledImages]:
        """The calibration images, and the test images."""
        images = [(Image.open(file).copy(), label) for file, label in imagenet_rows(self.data)]
        return images[::5], [image for index, image in enumerate(images) if index % 5]

    def prepare(self, edgewise: Program) -> None:
        write_logits_model(edgewise, self.source, self.model)
        flags = ["--data", self.data / "imagenet", "--limit", 1, "--no-labels", "--against", self.model]
        flags += ["--task", "classification"]  # not detected once the Softmax is cut off
        preprocess = self.preprocess.split() or [str(self.source.with_suffix(".json"))]
        steps = edgewise.call("eval", self.model, *flags, "--preprocess", *preprocess)["preprocess"]
        port = onnx.load(self.model).graph.input[0]
        order = (2, 0, 1) if port.type.tensor_type.shape.dim[1].dim_value == 3 else (0, 1, 2)
        for file, images in zip((self.calibration, self.test), self.images(), strict=True):
            tensors = (preprocess_image(image, steps).transpose(order)[None] for image, _ in images)
            save_samples(file, [{port.name: tensor} for tensor in tensors], [label for _, label in images])


class Cifar10(ImageNet):
    def datasets(self) -> list[Path]:
        return [self.data / f"cifar10/{name}_batch.bin" for name in ("calib", "test")]

    def images(self) -> tuple[LabelledImages, LabelledImages]:
        calibration, test = (
            [
                (Image.fromarray(row[1:].reshape(3, 32, 32).transpose(1, 2, 0)), int(row[0]))
                for row in np.fromfile(file, np.uint8).reshape(-1, 3073)
            ]
            for file in self.datasets()
        )
        return calibration, test
