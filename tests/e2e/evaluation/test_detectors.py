"""Each decoder, on outputs that were made from known boxes, and the formats of boxes' labels."""

import json
import shutil

import numpy as np
import pytest
from coco_oracle import assert_scored_as_pycocotools
from detectors import (
    BY_CLASS,
    CELLS,
    CENTRES,
    CORNERS,
    KINDS,
    SCORES,
    SIDE,
    SIZES,
    detector,
    logit,
    retinanet,
    table,
    yolox,
)
from PIL import Image


def fastestdet():
    cells = np.array([(1, 1), (2, 1), (1, 2), (3, 2), (0, 2)])
    columns = (
        SCORES**0.5,
        np.arctanh(CENTRES / 16 - cells),
        logit(SIZES / SIDE),
        BY_CLASS * np.c_[SCORES**1.75],
    )
    return {"out": table(16, cells @ [1, 4], *columns).T.reshape(-1, 4, 4)}


SOME = [5, 1, 30, 31, 70]
SCORED = BY_CLASS * np.c_[SCORES]
DECODERS = {
    "yolox": (yolox(), True),
    "fastestdet": (fastestdet(), True),
    "retinanet": (retinanet(), True),
    "yolov5": ({"out": table(3 * CELLS, SOME, CENTRES, SIZES, SCORES / 0.95, 0.95 * BY_CLASS)}, True),
    "yolov8": ({"out": table(CELLS, SOME, CENTRES, SIZES, SCORED).T}, True),
    "detr": (
        {
            "logits": np.log(np.column_stack([SCORED, 1 - SCORES]) + 1e-9),
            "pred_boxes": np.hstack([CENTRES, SIZES]) / SIDE,
        },
        False,
    ),
    "boxes": ({"out": table(9, range(5), CORNERS, SCORES, KINDS)}, False),
    "boxes --box-format xywh": (
        {"b": np.hstack([CORNERS[:, :2], SIZES]), "labels": KINDS, "s": SCORES},
        False,
    ),
    "boxes --box-format yxyx --box-fractions": (
        {"boxes": CORNERS[:, [1, 0, 3, 2]] / SIDE, "scores": SCORED},
        True,
    ),
}


def boxes_found(edgewise, outputs, *flags, batch=1):
    """The result, and the last image's class, score and corners for each box."""
    document = edgewise.json(
        "eval", edgewise.save(detector(outputs, batch)), *flags, "--save-detections", "found.json"
    )
    found = [
        entry for entry in json.loads((edgewise.folder / "found.json").read_text()) if entry["image_id"] == 3
    ]
    return document, np.array(
        [[e["category_id"], e["score"], *e["bbox"][:2], *np.add(e["bbox"][:2], e["bbox"][2:])] for e in found]
    )


@pytest.mark.parametrize("name", DECODERS)
def test_the_planted_boxes_are_found(edgewise, scenes, name):
    outputs, suppresses = DECODERS[name]
    flags = (
        "--data",
        scenes,
        "--decoder",
        *name.split(),
        "--preprocess",
        "unit",
        "--fit",
        "letterbox",
        "--anchor",
        "top-left",
    )
    expected = np.column_stack([7 + 10 * KINDS, SCORES, 2 * CORNERS])
    document, found = boxes_found(edgewise, outputs, *flags, batch=2)
    np.testing.assert_allclose(found, np.delete(expected, 1, 0) if suppresses else expected, atol=1e-3)
    assert_scored_as_pycocotools(document, scenes, edgewise.folder / "found.json")
    assert document["metrics"]["ap50"] > 0.5 and document["decoder"]["name"] == name.split()[0]
    np.testing.assert_allclose(
        boxes_found(edgewise, outputs, *flags, "--nms-iou", 1, "--score-threshold", 0.3)[1],
        expected[:4],
        atol=1e-3,
    )
    np.testing.assert_allclose(
        boxes_found(edgewise, outputs, *flags, "--nms-iou", 0.5, "--max-detections", 2)[1],
        expected[[0, 2]],
        atol=1e-3,
    )


def test_boxes_go_back_through_each_fit(edgewise, scenes):
    flags = ("--data", scenes, "--decoder", "boxes", "--preprocess", "unit", "--fit")
    for fit, scale, shift in [
        ("stretch", [2, 1.5], [0, 0]),
        ("letterbox", [2, 2], [0, -8]),
        ("crop", [128 / 85, 1.5], [10, 0]),
    ]:
        found = boxes_found(edgewise, DECODERS["boxes"][0], *flags, fit)[1]
        np.testing.assert_allclose(found[:, 2:], (CORNERS + shift * 2) * (scale * 2), atol=1e-3)


def test_coco_and_yolo_labels_give_the_same_metrics(edgewise, scenes):
    command = ("eval", edgewise.save(detector(yolox())), "--decoder", "yolox", "--data")
    expected = edgewise.json(*command, scenes)
    (edgewise.folder / "set/data.yaml").write_text(
        "path: /elsewhere\ntrain: images/train\nval: images/val\nnames:\n  0: ant\n  1: bee\n  2: cow\n"
    )
    for data in (
        ["set/images/val", "--labels", scenes],
        ["set/images/val", "--labels", "set/labels/val"],
        ["set/data.yaml"],
    ):
        document = edgewise.json(*command, *data)
        assert document["metrics"] == pytest.approx(expected["metrics"])
    assert [row["name"] for row in document["classes"]] == ["ant", "bee", "cow"]
    shutil.rmtree(scenes.parent)
    assert edgewise.json(*command, "set/images/val")["metrics"] == pytest.approx(expected["metrics"])
    (edgewise.folder / "set/labels/val/2.txt").write_text("1 0.5 0.5 0.1 0.1\n1 64 48 20 20\n")
    assert "2.txt: line 2: its numbers are not all from 0 to 1" in edgewise.fails(*command, "set/images/val")


@pytest.mark.parametrize(("classes", "index", "rule"), [(80, 24, "coco80"), (91, 27, "id"), (90, 26, "id")])
def test_a_models_classes_are_mapped_to_cocos_categories(edgewise, scenes, classes, index, rule):
    outputs = {"out": table(CELLS, [0], CENTRES[:1], SIZES[:1], 0.5 * np.eye(classes)[[index]]).T}
    flags = ("--data", scenes, "--decoder", "yolov8")
    assert "--class-ids coco-names" in edgewise.fails("eval", edgewise.save(detector(outputs)), *flags)
    order = ",".join(["other"] * index + ["bee"])
    assert boxes_found(edgewise, outputs, *flags, "--class-order", order)[1][0, 0] == 17

    truth = json.loads(scenes.read_text())
    for names, ids, category in [
        (("train", "cat", "backpack"), rule, 27),
        (("Backpack", "person", "car"), "coco-names", 7),
    ]:
        for entry, name in zip(truth["categories"], names, strict=True):
            entry["name"] = name
        scenes.write_text(json.dumps(truth))
        document, found = boxes_found(edgewise, outputs, *flags)
        assert document["class_mapping"]["class_ids"] == ids and found[0, 0] == category


def test_what_does_not_suit_is_refused(edgewise, scenes):
    command = ("eval", edgewise.save(detector(yolox())), "--data", scenes)
    assert "need a --decoder" in edgewise.fails(*command, "--preprocess", "raw")
    assert "774 x classes" in edgewise.fails(*command, "--decoder", "retinanet")
    assert "overwrit" in edgewise.fails(*command, "--decoder", "yolox", "--save-detections", scenes)
    Image.new("RGB", (96, 128)).save(edgewise.folder / "set/images/val/1.jpg")
    assert (
        "its annotations are for 128x96"
        in edgewise.json(*command, "--decoder", "yolox")["skipped_samples"][0]
    )
    edgewise.save(detector({"out": np.zeros((CELLS, 5 + 9))}))
    assert "--class-ids" in edgewise.fails(*command, "--decoder", "yolox")


def test_a_detector_is_swept_with_labels_and_without(edgewise, scenes):
    command = (
        "sweep",
        edgewise.save(detector(yolox())),
        "--data",
        scenes,
        "--decoder",
        "yolox",
        "--recipes",
        "fp16",
        "--runs",
        1,
    )
    rows = edgewise.json(*command)["results"]
    assert rows[1]["change"]["ap"]["value"] == pytest.approx(
        rows[1]["metrics"]["ap"] - rows[0]["metrics"]["ap"]
    )
    assert "within a drop of 1 point in mAP" in " ".join(edgewise(*command).stdout.split())
    assert [row["metrics"] for row in edgewise.json(*command, "--no-labels")["results"]] == [
        {"agreement": 1}
    ] * 2


@pytest.mark.parametrize("setting", ["decoder: yolov8", "task: detection"])
def test_a_project_that_asks_for_detection_on_class_labels_gets_that_line(
    edgewise, classifier, colours, setting
):
    (edgewise.folder / "edgewise.yaml").write_text(
        f"models:\n  one: model.onnx\ndata: colours\npreprocess: unit\n{setting}\n"
    )
    error = edgewise.fails("sweep")
    assert "edgewise.yaml: line 5" in error and "--decoder" in error
