#!/usr/bin/env python3
"""Export the benchmark model zoo as ONNX (batch 1, opset 17, seeded random weights).

    export_zoo.py OUT_DIR [MODEL ...]

Writes OUT_DIR/<model>.onnx and OUT_DIR/manifest.json. The weights are good for timing and for
fp32 parity checks. They say nothing about accuracy after quantization.
Needs torch, torchvision, timm and onnx; downloads nothing. tools/export_zoo installs them first.
"""

# PyTorch is not installed for the type check, so its classes and decorators have no types.
# mypy: allow-subclassing-any, allow-untyped-decorators

from __future__ import annotations

import argparse
import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

OPSET = 17
SEED = 0
SETTLE_PASSES = 2
MAX_ACTIVATION = 1e4
MIN_RMS = 1e-4


class RetinaNetRaw(nn.Module):
    """RetinaNet without resizing, anchors, box decoding or NMS."""

    def __init__(self) -> None:
        super().__init__()
        net = torchvision.models.detection.retinanet_resnet50_fpn_v2(weights=None, weights_backbone=None)
        self.backbone, self.head = net.backbone, net.head

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        out = self.head(list(self.backbone(image).values()))
        return out["cls_logits"], out["bbox_regression"]


@dataclass(frozen=True)
class Spec:
    build: Callable[[], nn.Module]
    size: int = 224
    outputs: tuple[str, ...] = ("logits",)
    settle_batch: int = 4


def from_torchvision(name: str) -> Spec:
    return Spec(lambda: torchvision.models.get_model(name, weights=None))


def from_timm(name: str) -> Spec:
    return Spec(lambda: timm.create_model(name, pretrained=False))


ZOO: dict[str, Spec] = {
    "resnet18": from_torchvision("resnet18"),
    "resnet50": from_torchvision("resnet50"),
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "mobilenet_v3_large": from_torchvision("mobilenet_v3_large"),
    "efficientnet_b0": from_torchvision("efficientnet_b0"),
    "squeezenet1_1": from_torchvision("squeezenet1_1"),
    "shufflenet_v2_x1_0": from_torchvision("shufflenet_v2_x1_0"),
    "hgnetv2_b2": from_timm("hgnetv2_b2"),
    "convnext_atto": from_timm("convnext_atto"),
    "deit_tiny": from_timm("deit_tiny_patch16_224"),
    "retinanet_r50": Spec(RetinaNetRaw, 640, ("cls_logits", "bbox_regression"), settle_batch=1),
}


@torch.no_grad()
def randomise_constant_parameters(model: nn.Module) -> None:
    """Jitter every parameter that was initialised to a constant.

    Zero gammas and 1e-6 layer scales switch whole branches off, and all-zero biases both hide
    bugs and get merged by the exporter into Identity nodes that trained models do not have.
    """
    for name, param in model.named_parameters():
        if param.min() != param.max():
            continue
        value = float(param.flatten()[0])
        is_scale = name.rsplit(".", 1)[-1] in ("weight", "gamma", "scale")
        if is_scale:
            param.uniform_(0.8, 1.2).mul_(value if abs(value) > 1e-3 else 0.25)
        else:
            param.add_(torch.randn_like(param), alpha=0.02)


@torch.no_grad()
def settle_batch_norm(model: nn.Module, spec: Spec) -> None:
    """Set the running statistics to the mean over a few batches, with dropout left off."""
    model.eval()
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    for _ in range(SETTLE_PASSES if norms else 0):
        model(torch.randn(spec.settle_batch, 3, spec.size, spec.size))
    model.eval()


@torch.no_grad()
def check_activations(model: nn.Module, image: Tensor) -> dict[str, float]:
    """Return the range of all Conv and Linear outputs; raise if it is not sane."""
    peaks: list[float] = []
    rms: list[float] = []

    def record(_module: nn.Module, _inputs: Any, out: Tensor) -> None:
        peaks.append(float(out.abs().max()))
        rms.append(float(out.square().mean().sqrt()))

    layers = [m for m in model.modules() if isinstance(m, (nn.Conv2d, nn.Linear))]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    model(image)
    for hook in hooks:
        hook.remove()
    if not all(p < MAX_ACTIVATION for p in peaks) or min(rms) < MIN_RMS:
        raise ValueError(f"activations out of range: peak {max(peaks)}, min rms {min(rms)}")
    return {"largest_activation": max(peaks), "smallest_layer_rms": min(rms)}


def conv_kind(weight: Tensor, stride: Sequence[int], groups: int) -> str:
    kernel = tuple(weight.shape[2:])
    if groups > 1 and weight.shape[1] == 1:
        return "depthwise"
    if kernel == (1, 1):
        return "pointwise"
    if kernel == (3, 3) and tuple(stride) == (1, 1):
        return "conv3x3_s1"  # the layers Winograd applies to
    return "conv_other"


class MacCounter(TorchFunctionMode):
    """Counts the multiply-accumulates of convolutions, linear layers and attention."""

    def __init__(self) -> None:
        super().__init__()
        self.macs: Counter[str] = Counter()

    def __torch_function__(
        self, func: Any, _types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        out = func(*args, **(kwargs or {}))
        if func is nn.functional.conv2d:
            _, weight, _, stride, _, _, groups = args
            self.macs[conv_kind(weight, stride, groups)] += out.numel() * weight[0].numel()
        elif func is nn.functional.linear:
            self.macs["matmul"] += out.numel() * args[1].shape[1]
        elif func is nn.functional.scaled_dot_product_attention:
            query, key = args[:2]
            self.macs["attention"] += (query.numel() + out.numel()) * key.shape[-2]
        return out


def describe(path: Path) -> dict[str, Any]:
    model = onnx.load(path)
    onnx.checker.check_model(model)
    return {
        "ops": dict(sorted(Counter(n.op_type for n in model.graph.node).items())),
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
    }


def export(name: str, out_dir: Path) -> dict[str, Any]:
    spec = ZOO[name]
    torch.manual_seed(SEED)
    model = spec.build()
    randomise_constant_parameters(model)
    settle_batch_norm(model, spec)
    image = torch.randn(1, 3, spec.size, spec.size)
    with MacCounter() as counter:
        ranges = check_activations(model, image)
    path = out_dir / f"{name}.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # dynamo=False: the TorchScript exporter writes opset 17 directly and needs no onnxscript.
        torch.onnx.export(
            model,
            (image,),
            str(path),
            opset_version=OPSET,
            dynamo=False,
            input_names=["input"],
            output_names=list(spec.outputs),
        )
    return {
        "input_shape": list(image.shape),
        "parameters": sum(p.numel() for p in model.parameters()),
        "macs": sum(counter.macs.values()),
        "macs_by_kind": dict(counter.macs),
        **ranges,
        **describe(path),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Export the benchmark model zoo as ONNX.")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("models", nargs="*", help=f"default: all of {', '.join(ZOO)}")
    args = parser.parse_args()
    if unknown := [m for m in args.models if m not in ZOO]:
        parser.error(f"unknown model: {', '.join(unknown)}")
    torch.set_num_threads(1)  # summation order, and so the files, must not depend on core count
    args.out_dir.mkdir(parents=True, exist_ok=True)
    manifest_path = args.out_dir / "manifest.json"
    manifest = json.loads(manifest_path.read_text()) if manifest_path.exists() else {}
    for name in args.models or ZOO:
        entry = manifest[name] = export(name, args.out_dir)
        manifest_path.write_text(json.dumps(manifest, indent=1) + "\n")
        print(
            f"{name}: {entry['macs'] / 1e9:.3f} GMAC, {entry['parameters'] / 1e6:.2f} M parameters,"
            f" {' '.join(entry['ops'])}",
            flush=True,
        )
    print("union:", *sorted({op for entry in manifest.values() for op in entry["ops"]}))


if __name__ == "__main__":
    main()
