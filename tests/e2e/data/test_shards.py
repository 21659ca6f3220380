"""Arrow and Parquet files, laid out as Hugging Face's are. test_torch.py has some that its library wrote."""

import json
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from harness import REPOSITORY, open_to_others
from PIL import Image

EVAL = ("eval", "model.onnx", "--preprocess", "unit", "--data")


@pytest.fixture(autouse=True)
def package(monkeypatch, classifier):
    monkeypatch.setenv("EDGEWISE_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY / "python"))


@pytest.fixture
def table(colours):
    lines = [line.split() for line in (colours / "labels.txt").read_text().splitlines()]
    features = {
        "image": {"_type": "Image"},
        "kind": {"_type": "ClassLabel", "names": ["red", "green", "blue"]},
    }
    columns = {
        "image": [{"bytes": (colours / name).read_bytes(), "path": name} for name, _ in lines],
        "kind": [int(label) for _, label in lines],
    }
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def write(table, path, open_writer=pa.parquet.ParquetWriter):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_writer(str(path), table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize(
    ("extension", "open_writer"),
    [("parquet", pa.parquet.ParquetWriter), ("arrow", pa.ipc.new_stream), ("arrow", pa.ipc.new_file)],
)
def test_shards_score_as_their_images(edgewise, colours, table, extension, open_writer, cache):
    for name, part in {
        "test-00000-of-2": table[:11],
        "test-00001-of-2": table[11:],
        "train-0": table[:5],
    }.items():
        write(part, edgewise.folder / f"set/data/{name}.{extension}", open_writer)
    scored = edgewise.json(*EVAL, "set")
    assert scored["scores_hash"] == edgewise.json(*EVAL, colours)["scores_hash"]
    assert scored["metrics"]["top1"] == 0.8 and scored["classes"][1]["name"] == "green"
    calib = ("--calib", "set", "--preprocess", "unit", "--recipe", "int8", "-o", "q.onnx")
    assert edgewise.json("quantize", "model.onnx", *calib)["calibration"]["samples"] == 5
    assert any((cache / "converted").iterdir()) and not open_to_others(cache)


@pytest.mark.parametrize(
    ("scored", "other"),
    [
        ("cifar-val-subset-test.parquet", "cifar-val-subset-train.parquet"),
        ("data/eval-00000-of-00001-1f0a.parquet", "data/train-00000-of-00001-9e3b.parquet"),
        ("plain/test/0000.parquet", "plain/train/0000.parquet"),
    ],
)
def test_the_split_is_found_by_its_place_in_the_name(edgewise, table, scored, other):
    write(table[:10], edgewise.folder / "set" / scored)
    write(table, edgewise.folder / "set" / other)
    Image.new("RGB", (8, 8)).save(edgewise.folder / "set/banner.png")
    assert edgewise.json(*EVAL, "set")["samples"] == 10


@pytest.mark.parametrize(
    "names", [("160px/test-0", "320px/test-0"), ("train", "holdout"), ("a-0-of-1", "b-0-of-1")], ids=str
)
def test_a_choice_of_sets_is_refused(edgewise, table, names):
    for name in names:
        write(table, edgewise.folder / f"set/{name}.parquet")
    error = edgewise.fails(*EVAL, "set")
    assert all(f"{name}.parquet" in error for name in names)


def test_images_that_rows_only_name_must_be_there(edgewise, colours, table):
    names = [{"bytes": None, "path": f"later/{cell['path']}"} for cell in table["image"].to_pylist()]
    write(table.set_column(0, "image", pa.array(names, table["image"].type)), edgewise.folder / "a.parquet")
    assert "only the path of its image" in edgewise.fails(*EVAL, "a.parquet")
    (edgewise.folder / "later").symlink_to(colours)
    assert edgewise.json(*EVAL, "a.parquet")["metrics"]["top1"] == 0.8


def test_a_changed_shard_is_read_again_and_a_bad_row_is_named(edgewise, table):
    write(table, edgewise.folder / "a.parquet")
    assert edgewise.json(*EVAL, "a.parquet")["samples"] == 30
    write(
        table.set_column(0, "image", [[*table["image"].to_pylist()[:29], None]]),
        edgewise.folder / "a.parquet",
    )
    scored = edgewise.json(*EVAL, "a.parquet")
    assert scored["samples"] == 29 and "a.parquet#29" in json.dumps(scored["skipped_samples"])


def test_columns_of_arrays_and_a_chosen_label(edgewise, colours, table):
    tensors = [np.array(Image.open(file)).transpose(2, 0, 1) / 255 for file in sorted(colours.glob("*.png"))]
    column = pa.array(np.array(tensors).tolist(), pa.list_(pa.list_(pa.list_(pa.float32()))))
    write(pa.table({"x": column, "label": [0] * 30, "target": table["kind"]}), edgewise.folder / "a.parquet")
    command = ("eval", "model.onnx", "--data", "a.parquet")
    assert "choose with --label-column" in edgewise.fails(*command)
    assert "its columns are: x, label, target" in edgewise.fails(*command, "--label-column", "y")
    assert edgewise.json(*command, "--label-column", "target")["metrics"]["top1"] == 0.8
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(tensors, np.float32))
    write(pa.table({"x": column, "label": table["kind"]}), edgewise.folder / "a.parquet")
    assert edgewise.json(*command)["metrics"]["top1"] == 0.8


def test_damage_and_a_missing_package_are_explained(edgewise, table):
    write(table, file := edgewise.folder / "a.parquet")
    for python in ("/gone/python", "false"):
        error = edgewise.fails(*EVAL, file, status=4, env=os.environ | {"EDGEWISE_PYTHON": python})
        assert "pip install '.[shards]'" in error
    file.write_bytes(file.read_bytes()[:-100])
    assert "a.parquet" in edgewise.fails(*EVAL, file)
    write(table.select(["kind"]), file)
    assert "one column of images" in edgewise.fails(*EVAL, file)
