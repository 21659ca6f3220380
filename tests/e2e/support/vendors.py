"""Puts the stand-ins of tests/stand_ins on a board, or on this machine."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import REPOSITORY, make_model, port
from onnx import helper

STAND_INS = REPOSITORY / "tests/stand_ins"


@dataclass
class StandIn:
    file: Path  # as this machine sees it
    path: str  # as its device does

    @classmethod
    def install(cls, script, file, root=Path("/"), **settings):
        """`root` is what the device sees as /."""
        stand_in = cls(file, f"/{file.relative_to(root)}")
        file.parent.mkdir(parents=True, exist_ok=True)
        command = f"STAND_IN={stand_in.path}.json exec {sys.executable} -B {STAND_INS / script}.py"
        file.write_text(f'#!/bin/sh\nOPENBLAS_NUM_THREADS=1 {command} "$@"\n')
        file.chmod(0o755)
        stand_in.beside(".json").write_text(json.dumps(settings))
        return stand_in

    def beside(self, suffix):
        return self.file.with_name(self.file.name + suffix)

    def set(self, **settings):
        self.beside(".json").write_text(json.dumps(json.loads(self.beside(".json").read_text()) | settings))

    def calls(self, step):
        """The arguments of each."""
        lines = self.beside(".calls").read_text().splitlines() if self.beside(".calls").exists() else []
        return [call["arguments"] for call in map(json.loads, lines) if call["step"] == step]


def phone_with_python(lab):
    """The stand-ins need more than the minimal board has, so it may read this machine's."""
    phone = lab.attach(lab.phone())
    for folder in sorted({"/usr", sys.base_prefix, sys.prefix, str(STAND_INS)}):
        (place := phone.root / folder[1:]).mkdir(parents=True, exist_ok=True)
        lab.mount("--bind", "-o", "ro", folder, place)
    for kind in ("proc", "sysfs"):
        (place := phone.root / kind.removesuffix("fs")).mkdir()
        lab.mount("-t", kind, "-o", "ro", kind, place)
    return phone


def residual_classifier(input_name="image", output_name="scores"):
    """Tells an 8x8 image's colour, by way of a padded convolution, a residual and a dense layer."""
    random = np.random.default_rng(0)
    first, second = random.normal(0, 0.03, (8, 3, 3, 3)), random.normal(0, 0.03, (8, 8, 3, 3))
    first[:3, :, 1, 1] += np.eye(3)
    weights = {"first": first, "second": second, "bias": random.normal(0, 0.02, 8), "dense": np.eye(3, 8)}
    nodes = [
        helper.make_node("Conv", [input_name, "first", "bias"], ["a"], "stem", pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"], "relu"),
        helper.make_node("Conv", ["b", "second", "bias"], ["c"], "branch", pads=[1] * 4),
        helper.make_node("Add", ["b", "c"], ["d"], "sum"),
        helper.make_node("GlobalAveragePool", ["d"], ["e"], "pool"),
        helper.make_node("Flatten", ["e"], ["f"], "flatten"),
        helper.make_node("Gemm", ["f", "dense"], [output_name], "head", transB=1),
    ]
    ports = [port(input_name, ["N", 3, 8, 8])], [port(output_name, ["N", 3])]
    return make_model(nodes, *ports, {name: np.float32(array) for name, array in weights.items()})


def rows_of(document):
    return {(row["recipe"], row["backend"]): row for row in document["results"]}


def worst_sqnr(row):
    return min(output["sqnr_db"] for output in row["validation"]["outputs"])


KIT = REPOSITORY / "build/dynamic-kit"
