"""Detectors whose outputs are made from known boxes, and those boxes' labels."""

import json

import numpy as np
import pytest
from harness import make_model, port
from onnx import helper
from PIL import Image

SIDE, CLASSES = 64, 3
# Class, score, and corners in the model's input. The second is hidden by the first, and the last is faint.
PLANTED = [
    (0, 0.9, 8, 8, 40, 32),
    (0, 0.8, 10, 8, 40, 32),
    (2, 0.7, 10, 8, 40, 32),
    (1, 0.6, 36, 20, 60, 44),
    (1, 0.2, 2, 34, 12, 46),
]
KINDS, SCORES, CORNERS = (np.array(PLANTED)[:, columns] for columns in (0, 1, slice(2, 6)))
CENTRES, SIZES = (CORNERS[:, :2] + CORNERS[:, 2:]) / 2, CORNERS[:, 2:] - CORNERS[:, :2]
BY_CLASS = np.eye(CLASSES)[KINDS.astype(int)]
CELLS = 8 * 8 + 4 * 4 + 2 * 2


def logit(p):
    return np.log(np.maximum(p, 1e-9) / (1 - p))


def table(rows, places, *columns, blank=0.0):
    planted = np.column_stack(columns)
    whole = np.full((rows, planted.shape[1]), blank)
    whole[places] = planted
    return whole


def yolox():
    places, cells, strides = (
        [3, 8 * 2 + 5, 64, 64 + 4 + 2, 83],
        [(3, 0), (5, 2), (0, 0), (2, 1), (1, 1)],
        np.c_[[8, 8, 16, 16, 32]],
    )
    return {
        "out": table(
            CELLS, places, CENTRES / strides - cells, np.log(SIZES / strides), SCORES / 0.95, 0.95 * BY_CLASS
        )
    }


def retinanet():
    # Anchor 3 of a cell is a square of four strides, around the cell's corner.
    places = [9 * cell + 3 for cell in (9, 20, 64 + 5, 80 + 3, 84)]
    anchors, sides = np.array([(8, 8), (32, 16), (16, 16), (32, 32), (0, 0)]), np.c_[[32, 32, 64, 128, 256]]
    rows = 9 * (CELLS + 2)
    return {
        "cls_logits": table(rows, places, logit(BY_CLASS * np.c_[SCORES]), blank=-20.0),
        "bbox_regression": table(rows, places, (CENTRES - anchors) / sides, np.log(SIZES / sides)),
    }


def detector(outputs, batch=1, with_conv=False):
    """Gives these outputs for any image. A convolution gives recipes something to quantize."""
    nodes, weights, ports = [], {"zero": np.float32(0)}, []
    if with_conv:
        nodes.append(helper.make_node("Conv", ["image", "filters"], ["features"]))
        weights["filters"] = np.ones((4, 3, 1, 1), np.float32)
    source = "features" if with_conv else "image"
    nodes.append(helper.make_node("ReduceMean", [source], ["mean"], axes=[1, 2, 3], keepdims=0))
    nodes.append(helper.make_node("Mul", ["mean", "zero"], ["zeros"]))
    for name, values in outputs.items():
        weights |= {
            f"{name}_values": np.float32([values]),
            f"{name}_shape": np.int64([batch] + [1] * values.ndim),
        }
        nodes.append(helper.make_node("Reshape", ["zeros", f"{name}_shape"], [f"{name}_zeros"]))
        nodes.append(helper.make_node("Add", [f"{name}_zeros", f"{name}_values"], [name]))
        ports.append(port(name, [batch, *values.shape]))
    return make_model(nodes, [port("image", [batch, 3, SIDE, SIDE])], ports, weights)


@pytest.fixture
def scenes(tmp_path):
    """Three images of 128x96, as COCO and YOLO lay them out. The last is empty."""
    for name in ("images/val", "labels/val", "annotations"):
        (tmp_path / "set" / name).mkdir(parents=True)
    truth = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 7 + 10 * k, "name": name} for k, name in enumerate(("ant", "bee", "cow"))],
    }
    for image in (1, 2, 3):
        Image.new("RGB", (128, 96)).save(tmp_path / f"set/images/val/{image}.jpg")
        truth["images"].append({"id": image, "file_name": f"{image}.jpg", "width": 128, "height": 96})
        lines = []
        for i in {1: [0, 3], 2: [2, 3, 4], 3: []}[image]:
            box = [*(2 * CORNERS[i, :2] + image), *(2 * SIZES[i])]
            entry = {
                "id": 10 * image + i,
                "image_id": image,
                "category_id": 7 + 10 * int(KINDS[i]),
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            truth["annotations"].append(entry)
            lines.append(
                " ".join(
                    map(
                        str,
                        [int(KINDS[i]), *(np.hstack([2 * CENTRES[i] + image, box[2:]]) / [128, 96, 128, 96])],
                    )
                )
            )
        if lines:
            (tmp_path / f"set/labels/val/{image}.txt").write_text("\r\n".join(lines))
    (tmp_path / "set/annotations/instances_val.json").write_text(json.dumps(truth))
    return tmp_path / "set/annotations/instances_val.json"


UNIT = ("--preprocess", "unit")


def write_folders(edgewise, names):
    for channel, name in enumerate(names):
        (edgewise.folder / "data" / name).mkdir(parents=True)
        for index in range(8):
            colour = tuple(200 * (c == channel) + index for c in range(3))
            Image.new("RGB", (8, 8), colour).save(edgewise.folder / f"data/{name}/{index}.png")


def two_objects(edgewise, names, labels):
    """A model finds one object of each of its two classes, which the data calls `labels`."""
    for part in ("images", "labels"):
        (edgewise.folder / part).mkdir()
    boxes = np.hstack([CENTRES, SIZES])[[0, 3, 4]] / SIDE
    for index in range(6):
        Image.new("RGB", (SIDE, SIDE)).save(edgewise.folder / f"images/{index}.png")
        rows = [f"{names.index(label)} {' '.join(map(str, box))}\n" for label, box in zip(labels, boxes)]  # noqa: B905
        (edgewise.folder / f"labels/{index}.txt").write_text("".join(rows))
    (edgewise.folder / "data.yaml").write_text(f"val: images\nnames: {names}\n")
    return {
        "yolov8": detector({"out": table(CELLS, [0, 1], boxes[:2] * SIDE, 0.9 * np.eye(2)).T}),
        "boxes": detector({"out": table(9, [0, 1], CORNERS[[0, 3]], [0.9, 0.9], [0, 1])}),
    }
