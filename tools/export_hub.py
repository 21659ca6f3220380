"""Fetches trained models from the Hugging Face hub, and leaves them as ONNX in a folder.

    export_hub.py OUT_DIR [NAME...]

Without names, it exports every model. Existing files are kept.
Needs torch, torchvision, timm, transformers and onnxscript.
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


def export_transformer(model: Any, inputs: dict[str, Any], outputs: list[str], path: Path) -> None:
    """Exports with TorchScript, keeping only `outputs`: a transformers model returns many more."""

    class SelectedOutputs(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *values: Any) -> Any:
            results = self.model(**dict(zip(inputs, values, strict=True)))
            return tuple(results[name] for name in outputs)

    torch.onnx.export(
        SelectedOutputs().eval(),
        tuple(inputs.values()),
        path,
        opset_version=OPSET,
        dynamo=False,
        input_names=list(inputs),
        output_names=outputs,
    )


def copy_file(repository: str, name: str, destination: Path) -> None:
    shutil.copyfile(huggingface_hub.hf_hub_download(repository, name), destination)


def vit(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_transformer(model, {"pixel_values": torch.randn(1, 3, 224, 224)}, ["logits"], path)


def detr(path: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export_transformer(model, {"pixel_values": torch.randn(1, 3, 480, 640)}, ["logits", "pred_boxes"], path)


def timm_classifier(name: str, path: Path) -> None:
    """Also writes the model's preprocessing to a JSON file beside it."""
    model = timm.create_model(name, pretrained=True).eval()
    copy_file(f"timm/{name}", "config.json", path.with_suffix(".json"))
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(model, (torch.randn(1, 3, 224, 224),), path, opset_version=OPSET, dynamo=False, **names)


def minilm(path: Path) -> None:
    copy_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", path)


def text_model(auto_class: Any, name: str, tokens: int, output: str, path: Path) -> None:
    """Also writes the model's tokenizer to a JSON file beside it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.backend_tokenizer.save(str(path.with_suffix(".json")))
    # The example is padded, or tracing would drop the attention mask.
    example = tokenizer("An example.", padding="max_length", max_length=tokens, return_tensors="pt")
    model = auto_class.from_pretrained(name, attn_implementation="eager")
    export_transformer(model, {key: example[key] for key in ("input_ids", "attention_mask")}, [output], path)


def wav2vec2(path: Path) -> None:
    """Takes 8 seconds at 16 kHz. Also writes the model's vocabulary to a JSON file beside it."""
    name = "facebook/wav2vec2-base-960h"
    copy_file(name, "vocab.json", path.with_suffix(".json"))
    model = transformers.AutoModelForCTC.from_pretrained(name, attn_implementation="eager")
    export_transformer(model, {"input_values": torch.randn(1, 8 * 16000)}, ["logits"], path)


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
    "efficientnet_b0": partial(timm_classifier, "efficientnet_b0.ra_in1k"),
    "mobilenet_v3": partial(timm_classifier, "mobilenetv3_large_100.ra_in1k"),
    "convnext_atto": partial(timm_classifier, "convnext_atto.d2_in1k"),
    "deit_tiny": partial(timm_classifier, "deit_tiny_patch16_224.fb_in1k"),
    "distilbert_sst2": partial(
        text_model,
        transformers.AutoModelForSequenceClassification,
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        64,
        "logits",
    ),
    "minilm": partial(
        text_model, transformers.AutoModel, "sentence-transformers/all-MiniLM-L6-v2", 32, "last_hidden_state"
    ),
    "wav2vec2": wav2vec2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Export trained models as ONNX.")
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXPORTS)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names).difference(EXPORTS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    folder = arguments.out_dir
    folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # tracing warns of every shape that it fixes
    for name in arguments.names or EXPORTS:
        path = folder / f"{name}.onnx"
        if path.exists():
            continue
        print(f"Exporting {name}", flush=True)
        torch.manual_seed(0)
        staging = path.with_suffix(".partial")
        with torch.no_grad():
            EXPORTS[name](staging)
        staging.rename(path)


if __name__ == "__main__":
    main()
