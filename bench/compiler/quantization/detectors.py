"""Detectors on COCO. Its few images are all scored, so ImageNet's images calibrate."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.common.program import Program
from bench.compiler.quantization.classifiers import imagenet_rows
from bench.compiler.quantization.task import Task


@dataclass
class Detection(Task):
    decoder: str

    domain = "detectors"
    metric = "ap"

    @property
    def calibration(self) -> Path:
        return self.folder / "calib"

    def datasets(self) -> list[Path]:
        coco = [self.data / "coco/annotations/instances_val2017.json", *self.data.glob("coco/val2017/*")]
        return sorted(coco) + self._calibration_images()

    def _calibration_images(self) -> list[Path]:
        return [file for file, _ in imagenet_rows(self.data)[::5]]

    def prepare(self, edgewise: Program) -> None:
        shutil.copyfile(self.source, self.model)
        self.calibration.mkdir()
        for file in self._calibration_images():
            shutil.copyfile(file, self.calibration / file.name)

    def calibration_flags(self) -> list[object]:
        return ["--calib", self.calibration, "--decoder", self.decoder]

    def eval_flags(self) -> list[object]:
        return ["--data", self.data / "coco", "--decoder", self.decoder]
