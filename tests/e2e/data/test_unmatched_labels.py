"""Labels without an image, images without a label and repeated rows are counted aloud."""

import shutil

import pytest
from detectors import UNIT, detector, scenes, two_objects, write_folders, yolox  # noqa: F401
from PIL import Image


@pytest.fixture
def yolo(edgewise):
    """The flags for six images, on which the model is always right."""
    edgewise.save(two_objects(edgewise, ["a", "b"], ["a", "b"])["yolov8"])
    return ("model.onnx", "--data", "data.yaml", "--decoder", "yolov8")


def test_duplicate_rows_are_dropped(edgewise, yolo):
    for index in (1, 4):
        path = edgewise.folder / f"labels/{index}.txt"
        first = path.read_text().splitlines()[0]
        respelled = "0.0\t" + " ".join(f"{float(number):.9f}" for number in first.split()[1:])
        path.write_text(f"{path.read_text()}{first}\n{respelled}\n")
    document = edgewise.json("eval", *yolo)
    assert document["metrics"]["ap"] == pytest.approx(1)
    assert document["warnings"] == ["4 duplicate label rows were dropped (1.txt, 4.txt)"]


def test_yolo_files_without_a_partner(edgewise, yolo, cache):
    labels = edgewise.folder / "labels"
    sweep = ("sweep", *yolo, "--recipes", "fp16", "--runs", 1, "--limit", 3)
    (labels / "classes.txt").write_text("a\nb\n")
    (labels / "5.txt").unlink()
    expected = ["1 image has no label file, and is scored as empty (5.png)"]
    assert expected[0] in edgewise(*sweep).stdout
    for name in ("8.txt", "9.txt"):
        shutil.copy(labels / "0.txt", labels / name)
    expected.append("2 label files match no image (8.txt, 9.txt)")
    assert edgewise.json("eval", *yolo, "--limit", 2)["warnings"] == expected
    assert expected[1] in edgewise(*sweep).stdout  # though the samples are the same
    assert edgewise.json("eval", *yolo, "--no-labels", "--against", "model.onnx")["warnings"] == []

    # A list takes some of the images, and the others' labels are no fault.
    (edgewise.folder / "val.txt").write_text("./images/0.png\n./images/5.png\n./images/2.png\n")
    (edgewise.folder / "list.yaml").write_text("val: val.txt\nnames: [a, b]\n")
    warnings = edgewise.json("eval", *(flag.replace("data.yaml", "list.yaml") for flag in yolo))["warnings"]
    assert warnings[0].startswith("1 image has no label file") and warnings[1:] == expected[1:]

    for path in labels.iterdir():
        path.rename(edgewise.folder / "images" / path.name)
    assert edgewise.json("eval", *yolo)["warnings"] == expected


def test_yolo_files_that_are_mostly_misnamed_are_refused(edgewise, yolo):
    for index in range(4):
        (edgewise.folder / f"labels/{index}.txt").rename(edgewise.folder / f"labels/{index}.png.txt")
    message = edgewise.fails("eval", *yolo)
    assert "4 of 6 images have no label file (0.png, 1.png, 2.png, ...)" in message
    assert "4 label files match no image (0.png.txt, " in message


def test_a_label_list_and_its_folder(edgewise, classifier, colours):
    rows = (colours / "labels.txt").read_text().splitlines()
    (colours / "labels.txt").write_text("\n".join(["./" + rows[2], *rows[3:], "gone.png 1"]))
    for data in (colours, "colours/labels.txt"):
        assert edgewise.json("eval", classifier, "--data", data, *UNIT, "--limit", 9)["warnings"] == [
            "2 images have no label in labels.txt, and are not scored (000.png, 001.png)",
            "1 image listed in labels.txt is missing (gone.png)",
        ]


def test_coco_annotations_and_their_folder(edgewise, scenes):  # noqa: F811
    images = edgewise.folder / "set/images/val"
    command = ("eval", edgewise.save(detector(yolox())), "--data", scenes, "--decoder", "yolox")
    assert edgewise.json(*command)["warnings"] == []
    (images / "3.jpg").rename(images / "4.jpg")
    assert edgewise.json(*command)["warnings"] == [
        "1 image has no label in instances_val.json, and is not scored (4.jpg)",
        "1 image listed in instances_val.json is missing (3.jpg)",
    ]


def test_an_empty_class_folder(edgewise, classifier):
    write_folders(edgewise, ["a", "b"])
    (edgewise.folder / "data/c").mkdir()
    document = edgewise.json("eval", classifier, "--data", "data", *UNIT)
    assert document["warnings"] == ["1 class folder holds no sample (c)"]


def test_an_image_is_turned_as_its_boxes_were_drawn(edgewise, scenes):  # noqa: F811
    model = edgewise.save(detector(yolox()))
    command = ("eval", model, "--decoder", "yolox", "--data", scenes)
    expected = edgewise.json(*command)["metrics"]
    exif = Image.Exif()
    exif[0x0112] = 6
    for name, size in [("1.jpg", (96, 128)), ("2.jpg", (128, 96))]:
        Image.new("RGB", size).save(edgewise.folder / "set/images/val" / name, exif=exif)
    document = edgewise.json(*command)
    assert document["metrics"] == expected and document["skipped_samples"] == []


def test_yolo_labels_are_for_the_upright_image(edgewise):
    edgewise.save(two_objects(edgewise, ["a", "b"], ["a", "b"])["boxes"])
    command = ("eval", "model.onnx", "--data", "data.yaml", "--decoder", "boxes", *UNIT)
    assert edgewise.json(*command)["preprocess"]["exif"]
    assert not edgewise.json(*command, "--exif=false")["preprocess"]["exif"]
