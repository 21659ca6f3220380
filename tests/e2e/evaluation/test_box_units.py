"""Boxes in pixels and boxes in fractions of the input give the same score, with no flag."""

import json

import numpy as np
import pytest
from harness import make_model, port
from onnx import helper
from PIL import Image

HEIGHT, WIDTH = 64, 96
CELLS = 8 * 12 + 4 * 6 + 2 * 3
# Each image's one object, as corners. The first would fit both readings, and the second image is empty.
OBJECTS = [(0, 0, 1, 1), None, (8, 8, 40, 32), (50, 20, 96, 64), (0, 0, 2, 2), (30, 2, 60, 50)]


def head(decoder, corners, units):
    table = np.zeros({"yolov8": (CELLS, 5), "yolov5": (3 * CELLS, 6), "boxes": (9, 6)}[decoder])
    if corners:
        box = np.divide(corners, units)
        centred = [*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2])]
        table[3] = {"yolov8": [*centred, 0.9], "yolov5": [*centred, 0.9, 1], "boxes": [*box, 0.9, 0]}[decoder]
    return table.T if decoder == "yolov8" else table


def lookup(tables):
    """Gives table k for an image whose brightest pixel is k."""
    nodes = [
        helper.make_node("ReduceMax", ["image"], ["level"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Cast", ["level"], ["index"], to=7),
        helper.make_node("Gather", ["tables", "index"], ["out"]),
    ]
    ports = [port("image", [1, 3, HEIGHT, WIDTH])], [port("out", [1, *tables[0].shape])]
    return make_model(nodes, *ports, {"tables": np.float32(tables)})


def score(edgewise, decoder, objects, tables):
    for part in ("images", "labels"):
        (edgewise.folder / "set" / part).mkdir(parents=True, exist_ok=True)
    for index, corners in enumerate(objects):
        Image.new("RGB", (WIDTH, HEIGHT), (index,) * 3).save(edgewise.folder / f"set/images/{index}.png")
        row = head("yolov8", corners, [WIDTH, HEIGHT] * 2)[:4, 3]
        text = "0 " + " ".join(map(str, row)) if corners else ""
        (edgewise.folder / f"set/labels/{index}.txt").write_text(text)
    flags = ("--data", "set", "--decoder", decoder, "--preprocess", "raw")
    return edgewise.json("eval", edgewise.save(lookup(tables)), *flags)["metrics"]


@pytest.mark.parametrize("objects", [OBJECTS, [(0, 0, 2, 2)], [(0, 0, WIDTH, HEIGHT)]], ids=len)
@pytest.mark.parametrize("units", [1, [WIDTH, HEIGHT] * 2], ids=["pixels", "fractions"])
@pytest.mark.parametrize("decoder", ["yolov8", "yolov5", "boxes"])
def test_both_forms_are_read(edgewise, decoder, units, objects):
    tables = [head(decoder, corners, units) for corners in objects]
    assert score(edgewise, decoder, objects, tables)["ap"] == pytest.approx(1)


def test_a_stray_box_does_not_change_the_reading(edgewise):
    tables = [head("boxes", corners, [WIDTH, HEIGHT] * 2) for corners in OBJECTS]
    tables[2][4] = [3, 5, 40, 30, 0.1, 0]
    assert score(edgewise, "boxes", OBJECTS, tables)["ap"] == pytest.approx(1)


@pytest.mark.slow
def test_a_trained_model_that_gives_fractions(edgewise, shared_data):
    model = shared_data / "models/yolo26_320_qdq_int8_od_coco-person-st.onnx"
    data = shared_data / "coco/annotations/instances_val2017.json"
    command = ("eval", model, "--decoder", "yolov8", "--data")
    document = edgewise.json(*command, data, "--class-order", "person")
    assert document["metrics"]["ap"] == pytest.approx(0.197, abs=0.01)

    # Its metadata calls the class "item", which names nothing.
    truth = json.loads(data.read_text())
    truth["categories"] = truth["categories"][:1]
    truth["annotations"] = [entry for entry in truth["annotations"] if entry["category_id"] == 1]
    (edgewise.folder / "people.json").write_text(json.dumps(truth))
    keypoints = edgewise.json(*command, data.with_name("person_keypoints_val2017.json"))
    assert keypoints["metrics"]["ap"] == pytest.approx(0.197, abs=0.01)
    people = edgewise.json(*command, shared_data / "coco/val2017", "--labels", "people.json")
    assert people["metrics"] == document["metrics"] and people["warnings"] == []
