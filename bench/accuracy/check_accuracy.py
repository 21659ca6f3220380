"""Compare preprocessing and box decoding with the libraries' own. Start it with scripts/check-accuracy."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from PIL import Image

from bench.common.repository import REPOSITORY

BUILD = REPOSITORY / "build"
PROCESSORS = ("google/vit-base-patch16-224", "microsoft/resnet-50", "facebook/dinov2-small")
Finding = tuple[str, bool]


def edgewise(*arguments: object) -> Any:
    command = [str(word) for word in (BUILD / "release/bin/edgewise", *arguments, "--json")]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def save_model(
    nodes: list[onnx.NodeProto], size: tuple[int, int], outputs: list[str], weights: dict[str, Any]
) -> str:
    image = onnx.helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, *size])
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = onnx.helper.make_graph(
        nodes, "check", [image], [onnx.ValueInfoProto(name=name) for name in outputs], tensors
    )
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), "model.onnx")
    return "model.onnx"


def pixel_values(processor: Any, image: Image.Image) -> Any:
    return processor(image, return_tensors="pt")["pixel_values"][0]


def check_preprocessing(images: Path) -> Iterator[Finding]:
    """Compares edgewise's reading of each model's preprocessing file with the library's own."""
    files = sorted(path for path in images.iterdir() if path.suffix.lower() in (".jpg", ".jpeg"))[:100]
    Path("images").mkdir()
    for file in files:
        shutil.copy(file, "images")
    model = save_model([onnx.helper.make_node("Identity", ["image"], ["same"])], (224, 224), ["same"], {})

    def compare(repository: str, name: str, transform: Callable[[Image.Image], Any]) -> Finding:
        np.save(
            "expected.npy",
            np.array([np.asarray(transform(Image.open(file).convert("RGB"))) for file in files]),
        )
        settings = huggingface_hub.hf_hub_download(repository, name)
        document = edgewise(
            "validate", model, "--data", "images", "--preprocess", settings, "--against", "expected.npy"
        )
        error = document["outputs"][0]["max_error"]
        return f"{repository}: {len(files)} inputs differ by at most {error:.1e}", error < 1e-5

    for repository in ("timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"):
        settings = timm.data.resolve_data_config(timm.models.load_model_config_from_hf(repository)[0])
        yield compare(repository, "config.json", timm.data.create_transform(**settings))
    for repository in PROCESSORS:
        processor = transformers.AutoImageProcessor.from_pretrained(repository, backend="pil")
        yield compare(repository, "preprocessor_config.json", partial(pixel_values, processor))


def torchvision_boxes(logits: Any, offsets: Any, size: tuple[int, int], threshold: float) -> Any:
    """One row for each detection: class, score and corners."""
    net = torchvision.models.detection.retinanet_resnet50_fpn_v2(
        weights=None, weights_backbone=None, score_thresh=threshold
    )
    grids = [torch.zeros(1, 1, *(-(-side // stride) for side in size)) for stride in (8, 16, 32, 64, 128)]
    counts = [9 * grid.numel() for grid in grids]
    images = torchvision.models.detection.image_list.ImageList(torch.zeros(1, 3, *size), [size])
    anchors = [list(net.anchor_generator(images, grids)[0].split(counts))]
    heads = {"cls_logits": logits, "bbox_regression": offsets}
    levels = {name: list(torch.from_numpy(head).split(counts, dim=1)) for name, head in heads.items()}
    (found,) = net.postprocess_detections(levels, anchors, [size])
    return np.column_stack([found["labels"], found["scores"], found["boxes"]])


def compare_retinanet(title: str, model: str | Path, size: tuple[int, int]) -> Iterator[Finding]:
    np.save("image.npy", np.random.default_rng(0).standard_normal((1, 3, *size), np.float32))
    edgewise("run", model, "--input", "image.npy", "--output-dir", ".")
    logits, offsets = np.load("output_0.npy"), np.load("output_1.npy")
    # One threshold leaves few candidates, and the other exceeds a pyramid level's pre-NMS top-k.
    for candidates in (150, 50_000):
        threshold = round(
            float(torch.sigmoid(torch.from_numpy(logits)).flatten().topk(candidates).values[-1]), 5
        )
        flags = ("--decoder", "retinanet", "--score-threshold", threshold, "--save-detections", "found.json")
        edgewise("eval", model, "--data", "image.npy", *flags)
        ours = np.array(
            [
                [box["category_id"], box["score"], *box["bbox"]]
                for box in json.loads(Path("found.json").read_text())
            ]
        )
        ours[:, 4:] += ours[:, 2:4]
        theirs = torchvision_boxes(logits, offsets, size, threshold)
        # Scores that round to the same float may be listed in either order.
        errors = np.abs((ours[:, None] - theirs[None]) * [1, 1000, 1, 1, 1, 1]).max(axis=2)
        error = max(errors.min(axis=0).max(), errors.min(axis=1).max())
        text = f"{len(ours)} boxes for {len(theirs)}, within {error:.0e} pixels"
        yield f"RetinaNet, {title}, above {threshold}: {text}", len(ours) == len(theirs) and error < 1e-3


def check_retinanet() -> Iterator[Finding]:
    yield from compare_retinanet("the zoo's", BUILD / "zoo/retinanet_r50.onnx", (640, 640))
    random = np.random.default_rng(0)
    for size in ((200, 328), (417, 250)):  # where the grids do not divide the input
        rows = 9 * sum(-(-size[0] // stride) * -(-size[1] // stride) for stride in (8, 16, 32, 64, 128))
        weights = {
            "logits": random.normal(-4, 1, (1, rows, 7)).astype(np.float32),
            "offsets": random.normal(0, 1.5, (1, rows, 4)).astype(np.float32),
        }
        nodes = [onnx.helper.make_node("ReduceMean", ["image"], ["mean"], keepdims=0)]
        outputs = ["cls_logits", "bbox_regression"]
        nodes += [
            onnx.helper.make_node("Add", ["mean", name], [output])
            for name, output in zip(weights, outputs, strict=True)
        ]
        yield from compare_retinanet(
            f"seeded heads of {size[1]}x{size[0]}", save_model(nodes, size, outputs, weights), size
        )


def check_detr(annotations: Path, images: Path) -> Iterator[Finding]:
    """Compares DETR's COCO metrics with transformers', both at the exported model's fixed size."""
    name, size = "facebook/detr-resnet-50", {"height": 480, "width": 640}
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil", size=size)
    model = transformers.AutoModelForObjectDetection.from_pretrained(name).eval()
    boxes = []
    for entry in json.loads(annotations.read_text())["images"]:
        image = Image.open(images / entry["file_name"]).convert("RGB")
        outputs = model(pixel_values=pixel_values(processor, image)[None])
        (found,) = processor.post_process_object_detection(outputs, 0, [image.size[::-1]])
        for label, score, (left, top, right, bottom) in zip(
            *(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True
        ):
            boxes.append(
                {
                    "image_id": entry["id"],
                    "category_id": label,
                    "score": score,
                    "bbox": [left, top, right - left, bottom - top],
                }
            )
    Path("theirs.json").write_text(json.dumps(boxes))
    theirs = edgewise("eval", "--detections", "theirs.json", "--data", annotations)["metrics"]
    settings = huggingface_hub.hf_hub_download(name, "preprocessor_config.json")
    flags = ("--data", images, "--labels", annotations, "--decoder", "detr", "--preprocess", settings)
    ours = edgewise("eval", BUILD / "hub/detr_resnet50.onnx", *flags)["metrics"]
    for key in ("ap", "ap50", "ar100"):
        yield (
            f"{name}: {key} {ours[key]:.4f}, and {theirs[key]:.4f} by transformers",
            abs(ours[key] - theirs[key]) < 0.001,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/check-accuracy", description=__doc__)
    for name, text in (
        ("images", "a folder of JPEG files"),
        ("coco_annotations", "a COCO annotation file for a few images"),
        ("coco_images", "the folder of those images"),
    ):
        parser.add_argument(name, type=lambda path: Path(path).resolve(), help=text)
    arguments = parser.parse_args()
    wrong = 0
    with tempfile.TemporaryDirectory(prefix="edgewise-check-") as folder, torch.no_grad():
        os.chdir(folder)
        for check in (
            check_preprocessing(arguments.images),
            check_retinanet(),
            check_detr(arguments.coco_annotations, arguments.coco_images),
        ):
            for text, passed in check:
                print("ok   " if passed else "WRONG", text, flush=True)
                wrong += not passed
    raise SystemExit(f"{wrong} checks failed" if wrong else 0)


if __name__ == "__main__":
    main()
