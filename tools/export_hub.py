"""Fetches trained models from the Hugging Face hub, and leaves them as ONNX in a folder.

    export_hub.py OUT_DIR

Existing files are kept. Needs torch, torchvision, timm, transformers and onnxscript.
"""

import argparse
import shutil
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import torchvision
import transformers

OPSET = 17


def export_image_model(model: Any, size: tuple[int, int], outputs: list[str], path: Path) -> None:
    """Exports with TorchScript, keeping only `outputs`: a transformers model returns many more."""

    class SelectedOutputs(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixel_values: Any) -> Any:
            results = self.model(pixel_values=pixel_values)
            return tuple(results[name] for name in outputs)

    torch.onnx.export(
        SelectedOutputs().eval(),
        (torch.randn(1, 3, *size),),
        path,
        opset_version=OPSET,
        dynamo=False,
        input_names=["pixel_values"],
        output_names=outputs,
    )


def vit(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_image_model(model, (224, 224), ["logits"], path)


def detr(path: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export_image_model(model, (480, 640), ["logits", "pred_boxes"], path)


def timm_classifier(name: str, path: Path) -> None:
    """Also writes the model's preprocessing to a JSON file beside it."""
    model = timm.create_model(name, pretrained=True).eval()
    shutil.copyfile(huggingface_hub.hf_hub_download(f"timm/{name}", "config.json"), path.with_suffix(".json"))
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, (torch.randn(1, 3, 224, 224),), path, opset_version=OPSET, dynamo=False, **names)


def minilm(path: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def lraspp_dynamo(path: Path) -> None:
    """A small segmenter with seeded weights, through PyTorch's dynamo exporter at its default opset."""
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights=None, weights_backbone=None)
    for _ in range(3):  # sets the BatchNorm statistics, without which the activations vanish
        model(torch.randn(2, 3, 128, 128))
    torch.onnx.export(model.eval(), (torch.randn(1, 3, 128, 128),), path, dynamo=True, external_data=False)


EXPORTS: dict[str, Callable[[Path], None]] = {
    "all_minilm_l6_v2": minilm,
    "vit_base": vit,
    "detr_resnet50": detr,
    "lraspp_dynamo": lraspp_dynamo,
    "resnet18": partial(timm_classifier, "resnet18.a1_in1k"),
    "resnet50": partial(timm_classifier, "resnet50.a1_in1k"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Export trained models as ONNX.")
    parser.add_argument("out_dir", type=Path)
    folder = parser.parse_args().out_dir
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # tracing warns of every shape that it fixes
    for name, export in EXPORTS.items():
        path = folder / f"{name}.onnx"
        if path.exists():
            continue
        print(f"Exporting {name}", flush=True)
        torch.manual_seed(0)
        staging = path.with_suffix(".partial")
        with torch.no_grad():
            export(staging)
        staging.rename(path)


if __name__ == "__main__":
    main()
