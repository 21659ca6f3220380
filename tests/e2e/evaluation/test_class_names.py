"""The names in a model's metadata say which of the data's classes are its own."""

import json

import pytest
from detectors import UNIT, two_objects, write_folders
from harness import colour_classifier
from onnx import helper
from swatches import CLASSES, nearest_colour, swatches  # noqa: F401

COLOURS = ["red", "green", "blue"]


def with_metadata(model, **entries):
    helper.set_model_props(model, entries)
    return model


@pytest.mark.parametrize(
    "entries",
    [
        {"names": "{0: 'red', 1: \"green\", 2: 'blue'}"},
        {"id2label": '{"2": "Blue, navy", "0": "Red", "1": "Green"}'},
        {"classes": "3", "class_names": "['red', 'green', 'blue']"},
        {"labels": "red\ngreen\nblue\n"},
        {"Labels": "red, green, blue", "names": "{broken"},
    ],
)
def test_class_folders_are_matched_by_name(edgewise, entries):
    write_folders(edgewise, COLOURS)
    model = edgewise.save(with_metadata(colour_classifier(), **entries))
    document = edgewise.json("eval", model, "--data", "data", *UNIT)
    assert document["metrics"]["top1"] == 1 and document["warnings"] == []
    assert [row["name"].lower() for row in document["classes"]] == COLOURS


def test_lists_subsets_plans_and_flags(edgewise):
    write_folders(edgewise, COLOURS[:2])
    model = edgewise.save(with_metadata(colour_classifier(), names=str(dict(enumerate(COLOURS)))))

    def top1(*flags, model=model):
        return edgewise.json("eval", model, "--data", "data", *UNIT, *flags)["metrics"]["top1"]

    assert top1() == top1("--limit", 1) == 1
    edgewise("compile", model, "-o", "model.ewp")
    assert top1("--against", model, model="model.ewp") == 1
    (edgewise.folder / "order.txt").write_text("green\nred\nblue\n")
    assert top1("--classes", "order.txt") == top1("--class-order", "green,red") == 0

    (edgewise.folder / "data/labels.txt").write_text("red/0.png 2\ngreen/0.png 1\n")
    (edgewise.folder / "data/classes.txt").write_text("blue\ngreen\nred\n")
    assert (top1(), top1("--label-offset", 0)) == (1, 0.5)


def test_names_that_the_model_lacks(edgewise):
    write_folders(edgewise, ["a", "b", "c"])
    command = ("eval", "model.onnx", "--data", "data", *UNIT)
    for names, warnings in [(COLOURS, 1), (["LABEL_0", "LABEL_1", "LABEL_2"], 0), (["b", "a"], 0)]:
        edgewise.save(with_metadata(colour_classifier(), names=json.dumps(names)))
        document = edgewise.json(*command)
        assert document["metrics"]["top1"] == 1 and len(document["warnings"]) == warnings
    edgewise.save(with_metadata(colour_classifier(), names="[b, a, z]"))
    assert "its class, 'c', is not one of those that the model names (b, a, z)" in edgewise.fails(*command)


def test_numbered_folders_are_names_too(edgewise, swatches):  # noqa: F811
    order = sorted(range(CLASSES), key=str)
    model = with_metadata(nearest_colour("unit", order), names=str(dict(enumerate(map(str, order)))))
    assert edgewise.json("eval", edgewise.save(model), *swatches, *UNIT)["metrics"]["top1"] == 1


@pytest.mark.parametrize("decoder", ["yolov8", "boxes"])
@pytest.mark.parametrize(
    ("names", "labels", "warnings"),
    [
        (["sofa", "Pet_dog"], ["Pet_dog", "sofa"], []),
        (["x", "couch", "y", "pet dog"], ["pet dog", "couch"], []),
        (["couch"], None, []),
        (
            ["x", "couch", "pet dog"],
            ["pet dog", "couch", "x"],
            ["1 category has no class in the model, and is not scored (x)"],
        ),
    ],
)
def test_a_detectors_classes_are_matched_by_name(edgewise, decoder, names, labels, warnings):
    model = two_objects(edgewise, names, labels or names)[decoder]
    own = ["pet dog", "couch"] if labels else ["couch", "pet dog"]
    edgewise.save(with_metadata(model, names=str(dict(enumerate(own)))))
    command = ("eval", "model.onnx", "--data", "data.yaml", "--decoder", decoder, *UNIT)
    document = edgewise.json(*command)
    assert document["metrics"]["ap"] == pytest.approx(1) and document["warnings"] == warnings
    if len(names) == 2:
        assert edgewise.json(*command, "--class-ids", "rank")["metrics"]["ap"] == 0


@pytest.mark.parametrize("decoder", ["yolov8", "boxes"])
def test_a_model_of_two_classes_is_not_advised_cocos(edgewise, decoder):
    edgewise.save(two_objects(edgewise, ["b", "a"], ["a", "b"])[decoder])
    command = ("eval", "model.onnx", "--data", "data.yaml", "--decoder", decoder, *UNIT)
    remedy = edgewise.json(*command)["diagnosis"]["remedy"]
    assert remedy["class_flags"] == ["--class-order", "a,b"] and remedy["after"] == pytest.approx(1)
    if decoder == "yolov8":
        (edgewise.folder / "data.yaml").write_text("val: images\nnames: [b, a, c]\n")
        assert "coco" not in edgewise.fails(*command)
