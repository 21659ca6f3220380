"""Which variants each section of the benchmark makes of a model."""

from dataclasses import dataclass

import onnx

from bench.compiler.quantization.task import Task

EIGHT_BIT_RECIPES = (
    *(f"int8-{method}{form}" for method in ("max", "entropy", "percentile", "mse") for form in ("", "-asym")),
    "int8-dynamic",
    "fp8-max",
    "fp8-entropy",
)
ORT_STATIC = [
    f"{method}{scope}" for method in ("MinMax", "Percentile", "Entropy") for scope in ("", "-layers")
]
MOBILE_NETWORKS = ("efficientnet_b0", "mobilenet_v3")


@dataclass(frozen=True)
class Variant:
    tool: str  # edgewise, ort or nncf
    recipe: str
    target: str | None = None
    sqnr_only: bool = False  # skips the metric, which needs every test sample

    @property
    def name(self) -> str:
        name = self.recipe if self.tool == "edgewise" else f"{self.tool} {self.recipe}"
        return f"{name} for {self.target}" if self.target else name


INT8 = Variant("edgewise", "int8")


def other_recipes(task: Task) -> list[Variant]:
    if task.domain == "classifiers":
        return [Variant("edgewise", recipe, sqnr_only=True) for recipe in EIGHT_BIT_RECIPES]
    return [] if task.domain == "detectors" else [Variant("edgewise", "int8-dynamic")]


def peers(task: Task) -> list[Variant]:
    operators = {node.op_type for node in onnx.load(task.model).graph.node}
    if task.domain == "detectors":
        return []
    if task.domain == "classifiers":
        nncf = ["default", "mixed", *(["transformer"] if "Softmax" in operators else [])]
        recipes = {"ort": [*ORT_STATIC, "dynamic"], "nncf": nncf}
        return [Variant(tool, recipe, sqnr_only=True) for tool in recipes for recipe in recipes[tool]]
    # Users of a transformer with convolutions often leave those in float, so both forms are scored.
    matmul_only = [Variant("ort", "dynamic-matmul")] if {"Conv", "MatMul"} <= operators else []
    return [Variant("ort", "dynamic"), *matmul_only]


def variants_of(model: str, task: Task, sections: list[str]) -> list[Variant]:
    by_section = {
        "int8": [INT8],
        "recipes": other_recipes(task),
        "peers": peers(task) if "peers" in sections else [],
        "qnn": [Variant("edgewise", "int8", target="qnn")] if model in MOBILE_NETWORKS else [],
        "auto": [Variant("edgewise", "auto")] if model in MOBILE_NETWORKS else [],
        "w4a8": [Variant("edgewise", "w4a8")] if model == "resnet18" else [],
    }
    sections = [*sections, "int8"] if "latency" in sections else sections
    return [
        variant for section, variants in by_section.items() if section in sections for variant in variants
    ]
