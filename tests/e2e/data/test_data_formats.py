"""The same samples, saved in each way that people save them, get the same score."""

import shutil

import numpy as np
import pytest
from harness import colour_classifier, make_model, port
from onnx import helper
from PIL import Image

NAMES = ["red", "green", "blue"]


class Samples:
    def __init__(self, edgewise, colours):
        self.edgewise, self.folder = edgewise, edgewise.folder
        self.files = sorted(colours.glob("*.png"))
        self.labels = [int(line.split()[1]) for line in (colours / "labels.txt").read_text().splitlines()]
        self.pixels = np.array([Image.open(file) for file in self.files])
        self.tensors = np.float32(self.pixels.transpose(0, 3, 1, 2) / 255)
        (colours / "labels.txt").unlink()
        self.write("names.txt", "\n".join(NAMES))

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())

    def copy(self, name_of):
        for index, (file, label) in enumerate(zip(self.files, self.labels, strict=True)):
            path = self.folder / "data" / name_of(index, label)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, path)

    def score(self, data, *flags, model="model.onnx"):
        document = self.edgewise.json("eval", model, "--data", data, *flags)
        assert (document["samples"], document["metrics"]["top1"]) == (30, 0.8)
        return document


@pytest.fixture
def samples(edgewise, classifier, colours):
    return Samples(edgewise, colours)


UNIT = ("--preprocess", "unit")


@pytest.mark.parametrize(
    ("name_of", "flags"),
    [
        (lambda index, label: f"{label}/{index}.png", ()),
        (lambda index, label: f"{'abc'[label]}/more/{index}.png", ()),
        (lambda index, label: f"{NAMES[label]}/{index}.png", ("--classes", "names.txt")),
        (lambda index, label: f"{NAMES[label]}/{index}.png", ("--class-order", "red,green,blue")),
        (lambda index, label: f"{index}_{label}.jpg", ()),
        (lambda index, label: f"{label}_{index}.jpg", ()),
        (lambda index, label: f"{index}_{label + 1}.jpg", ("--label-offset=-1",)),
        (
            lambda index, label: f"{NAMES[label]}.{index}.jpg",
            ("--label-in-name", "first", "--classes", "names.txt"),
        ),
    ],
)
def test_labels_in_paths(samples, name_of, flags):
    samples.copy(name_of)
    samples.score("data", *UNIT, *flags)


def test_paths_that_leave_the_labels_ambiguous_are_refused(edgewise, samples):
    command = ("eval", "model.onnx", "--data", "data", *UNIT)
    for name_of, words in [
        (lambda index, label: f"{index}_{index + 7}.png", "either number"),
        (
            lambda index, label: f"{NAMES[label % 2]}/{index}.png",
            "names 2 classes (green, red) and the model has 3",
        ),
        (lambda index, label: f"{index}_{label + 1}.png", "--label-offset -1"),
    ]:
        samples.copy(name_of)
        assert words in edgewise.fails(*command)
        shutil.rmtree(edgewise.folder / "data")


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("\ufeffColours, 2024\r\n\r\nfile;label\r\n", "{file};{name}\r\n;\r\n"),
        ("", "{file}\t{name}\n"),
        ("id,width,class\n", "{stem},8,{label}\n"),
        ("", "{label}\n"),
        ("Filename;class_name;ClassId\n", "{file};other;{label}\n"),
    ],
)
def test_label_files(samples, head, row):
    pairs = zip(samples.files, samples.labels, strict=True)
    samples.write(
        "list.csv",
        head
        + "".join(row.format(file=f.name, stem=f.stem, label=c, name=NAMES[c].title()) for f, c in pairs),
    )
    document = samples.score("colours", *UNIT, "--labels", "list.csv", "--classes", "names.txt")
    assert [entry["name"] for entry in document["classes"]] == NAMES
    assert (document["confusions"][0]["label_name"], document["confusions"][0]["answer_name"]) == (
        "red",
        "blue",
    )


@pytest.mark.parametrize(
    "text",
    [
        "red,green,blue",
        "name,id\nblue,2\nred,0\ngreen,1",
        "Colours\n1 red\n2 green\n3 blue",
        '["red", "green", "blue"]',
    ],
)
def test_lists_of_classes(samples, text):
    samples.copy(lambda index, label: f"{NAMES[label]}/{index}.png")
    samples.write("names.txt", text)
    samples.score("data", *UNIT, "--classes", "names.txt")
    samples.write("data/labels.txt", text)
    samples.score("data", *UNIT)


def test_rows_out_of_the_order_of_their_keys_are_refused(edgewise, samples):
    np.save(samples.folder / "x.npy", samples.tensors)
    for head, key in [("id,label\n", "{}"), ("", "{}"), ("", "{:03}.png")]:
        rows = [f"{key.format(index)},{label}\n" for index, label in enumerate(samples.labels)]
        samples.write("y.csv", head + "".join(rows))
        samples.score("x.npy", "--labels", "y.csv")
        samples.write("y.csv", head + "".join(rows[::-1]))
        assert "not in the order of their keys" in edgewise.fails(
            "eval", "model.onnx", "--data", "x.npy", "--labels", "y.csv"
        )


def test_arrays(edgewise, samples):
    folder, labels = samples.folder, np.array(samples.labels)
    np.save(folder / "x.npy", samples.tensors)
    np.save(folder / "wide.npy", np.asfortranarray(samples.tensors.astype(">f8")))
    np.save(folder / "y.npy", np.eye(3)[labels])
    np.savetxt(folder / "y.txt", labels)
    np.savez_compressed(folder / "both.npz", images=samples.pixels, labels=labels)
    np.savez(
        folder / "keras.npz",
        x_train=samples.pixels[:3],
        y_train=labels[:3],
        x_test=samples.pixels,
        y_test=labels,
    )
    assert samples.score("x.npy", "--labels", "y.npy")["preprocess"] is None
    samples.score("wide.npy", "--labels", "y.txt")
    samples.score("both.npz", *UNIT)
    for names in (("arr_0", "arr_1"), ("X", "Y"), ("x_test", "y_test"), ("test_images", "test_labels")):
        np.savez(folder / "pair.npz", **dict(zip(names, (samples.tensors, labels), strict=True)))
        samples.score("pair.npz")
    samples.score("keras.npz:x_test", *UNIT)

    np.save(folder / "last.npy", samples.tensors.transpose(0, 2, 3, 1))
    np.save(folder / "short.npy", labels[1:])
    for flags, words in [
        (("last.npy", "--labels", "y.npy"), "is not rows of 1x3x8x8"),
        (("x.npy", "--labels", "short.npy"), "each of 30 samples"),
        (("x.npy", "--labels", "y.npy", *UNIT), "holds tensors"),
        (("both.npz",), "give --preprocess"),
        (("keras.npz", *UNIT), "FILE.npz:NAME"),
    ]:
        assert words in edgewise.fails("eval", "model.onnx", "--data", *flags)


@pytest.mark.parametrize("batch", [1, 7])
def test_raw_tensors(edgewise, samples, batch):
    edgewise.save(colour_classifier(batch))
    samples.tensors.tofile(samples.folder / "all.bin")
    samples.write("column.txt", "\n".join(map(str, samples.labels)))
    samples.score("all.bin", "--labels", "column.txt")

    (samples.folder / "data").mkdir()
    for index, tensor in enumerate(samples.tensors):
        tensor.tofile(samples.folder / f"data/{index}.bin")
    samples.write(
        "list.csv",
        "".join(f"{index}.bin,3,{label}\n" for index, label in enumerate(samples.labels)).join(
            ["file,dims,label\n", ""]
        ),
    )
    samples.score("data", "--labels", "list.csv")
    samples.write("data/4.bin", "short")
    assert (
        "4.bin: its 5 bytes"
        in edgewise.json("eval", "model.onnx", "--data", "data", "--labels", "list.csv")["skipped_samples"][0]
    )


def test_labels_by_position_need_names_with_one_order(samples):
    samples.copy(lambda index, label: f"image{index}.png")
    samples.write("column.txt", "\n".join(map(str, samples.labels)))
    assert "whether 'image19.png' comes before 'image2.png'" in samples.edgewise.fails(
        "eval", "model.onnx", "--data", "data", "--labels", "column.txt", *UNIT
    )


def test_a_model_with_several_inputs_and_outputs(edgewise, samples):
    nodes = [
        helper.make_node("Cast", ["sign"], ["factor"], to=1),
        helper.make_node("Mul", ["means", "factor"], ["signed"]),
        helper.make_node("MatMul", ["signed", "weights"], ["scores"]),
        helper.make_node("ReduceMax", ["scores"], ["best"], axes=[1]),
    ]
    inputs = [port("means", ["N", 3]), port("sign", ["N", 1], np.int32)]
    model = make_model(
        nodes,
        inputs,
        [port("best", ["N", 1]), port("scores", ["N", 3])],
        {"weights": np.eye(3, dtype=np.float32)},
    )
    sign = np.resize([1, -1], (30, 1))
    np.savez(
        samples.folder / "data.npz",
        labels=samples.labels,
        sign=sign,
        means=samples.tensors.mean((2, 3)) * sign,
    )
    samples.score("data.npz", model=edgewise.save(model))
    rows = edgewise.json("sweep", "model.onnx", "--data", "data.npz", "--runs", 1)["results"]
    assert [row["metrics"]["top1"] for row in rows] == [0.8] * len(rows)


def test_a_limit_gives_each_class_its_share(edgewise, samples):
    samples.copy(lambda index, label: f"{0 if index < 18 else 1 if index < 27 else 2}/{index}.png")
    hashes = set()
    for seed in range(4):
        document = edgewise.json("eval", "model.onnx", "--data", "data", *UNIT, "--limit", 10, "--seed", seed)
        assert [entry["support"] for entry in document["classes"]] == [6, 3, 1]
        assert (document["seed"], document["available"]) == (seed, 30)
        hashes.add(document["scores_hash"])
    assert len(hashes) == 4


def test_calibration_needs_no_labels_and_ignores_bad_ones(edgewise, samples):
    samples.copy(lambda index, label: f"{index}_{index + 7}.png" if index % 2 else f"deeper/{index}.png")
    flags = ("--recipe", "int8-max", "-o", "int8.onnx", "--calib")
    assert edgewise.json("quantize", "model.onnx", *flags, "data", *UNIT)["calibration"]["samples"] == 30
    from_images = (edgewise.folder / "int8.onnx").read_bytes()
    np.save(samples.folder / "x.npy", samples.tensors)
    assert edgewise.json("quantize", "model.onnx", *flags, "x.npy")["preprocess"] is None
    assert (edgewise.folder / "int8.onnx").read_bytes() == from_images
