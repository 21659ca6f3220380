"""`sweep` and `quantize`."""

import json
import shutil

import numpy as np
import onnx
import pytest
from harness import assert_close, colour_classifier, reference, write_colours

UNIT = ("--data", "colours", "--preprocess", "unit", "--threads", 1)
QUICK = (*UNIT, "--runs", 20)
INT8 = ("--recipe", "int8-max", "--calib", "colours", "--preprocess", "unit")


def rows(document):
    return {row["recipe"]: row for row in document["results"]}


def test_every_usual_recipe_gets_a_row_and_its_files(edgewise, classifier, colours):
    write_colours(edgewise.folder / "calib", seed=1)
    document = edgewise.json("sweep", classifier, *QUICK, "--calib", "calib", "-o", "new/out")
    assert document == json.loads((edgewise.folder / "new/out/results.json").read_text())
    assert list(rows(document)) == [
        recipe["name"] for recipe in edgewise.json("quantize", "--list")["recipes"] if recipe["default"]
    ]
    assert document["complete"] and document["calibration"]["overlap"] == 0
    x = np.random.default_rng(0).random((5, 3, 8, 8), np.float32)  # the batch stays open
    for recipe, row in rows(document).items():
        assert [row[key] for key in ("status", "device", "backend")] == ["ok", "local", "cpu"]
        assert (row["samples"], row["skipped"], row["metrics"]["top1"]) == (30, 0, 0.8)
        assert row["change"]["top1"]["value"] == 0 and row["within_budget"]
        assert row["unconfirmed"] == (recipe != "fp32")  # 30 samples cannot confirm one point
        assert row["load_ms"] > 0 and row["peak_rss_bytes"] > 0
        assert (row["model"], row["artifact"]) == (
            f"new/out/model.{recipe}.onnx",
            f"new/out/model.{recipe}.ewp",
        )
        model = edgewise.folder / row["model"]
        assert model.stat().st_size == row["size_bytes"]
        onnx.checker.check_model(model, full_check=True)
        assert_close(reference(model, [x])[0], reference(classifier, [x])[0], tolerance=0.02)
        assert edgewise.json("eval", row["artifact"], *UNIT)["metrics"] == row["metrics"]
        assert row["speedup"]["low"] <= row["speedup"]["value"] <= row["speedup"]["high"]
        assert (row["runs"], len(row["rounds"])) == (20, 12)
    assert rows(document)["fp32"]["speedup"] == {"value": 1, "low": 1, "high": 1}
    assert rows(document)["fp16"]["notes"]


def test_the_table_says_that_calibration_samples_were_scored(edgewise, classifier, colours):
    text = edgewise("sweep", classifier, *QUICK, "--recipes", "int8-max", "--calib-samples", 12).stdout
    assert max(map(len, text.splitlines())) <= 100
    assert "may inflate" in text and "overlap 12 " in text and "unconfirmed" in text
    assert "int8-max does not differ significantly" in text
    assert text.splitlines()[-1].startswith(("Ship out/model.fp32.ewp", "Likely winner, unconfirmed: out/"))
    document = json.loads((edgewise.folder / "out/results.json").read_text())
    assert list(rows(document)) == ["fp32", "int8-max"]
    assert (document["calibration"]["samples"], document["calibration"]["overlap"]) == (12, 12)


def test_overlap_is_found_by_content(edgewise, classifier, colours):
    calib = write_colours(edgewise.folder / "calib", seed=1)
    shutil.copy(colours / "004.png", calib / "020.png")
    (calib / "021.png").write_bytes(b"")
    document = edgewise.json("sweep", classifier, *QUICK, "--calib", calib, "--recipes", "int8-max")
    assert [document["calibration"][key] for key in ("samples", "skipped", "overlap")] == [29, 1, 1]


def test_calibration_prefers_samples_that_a_limit_leaves(edgewise, classifier, colours):
    flags = ("--recipes", "int8-max", "--limit", 20, "--calib-samples", 10)
    document = edgewise.json("sweep", classifier, *QUICK, *flags)
    assert document["calibration"]["overlap"] == 0 and rows(document)["int8-max"]["samples"] == 20


def test_a_variant_over_the_budget_is_not_recommended(edgewise, classifier, colours):
    # An offset that dwarfs the pixels leaves 8 bits nothing to tell them apart with.
    flags = ("--mean=-1000", "--recipes", "int8-max", "--max-drop", 5)
    document = edgewise.json("sweep", classifier, *QUICK, *flags)
    int8 = rows(document)["int8-max"]
    assert int8["change"]["top1"]["value"] == pytest.approx(int8["metrics"]["top1"] - 0.8)
    assert not int8["within_budget"] and not int8["unconfirmed"]
    assert document["recommended"]["recipe"] == "fp32"


def test_the_loss_is_split_between_the_recipe_and_the_engine(edgewise, classifier, colours):
    flags = ("--mean=-1000", "--recipes", "int8-max", "--isa", "scalar")
    int8 = rows(edgewise.json("sweep", classifier, *QUICK, *flags))["int8-max"]
    assert (
        int8["loss_split"]["quantization"] == int8["change"]["top1"] and int8["change"]["top1"]["value"] < 0
    )
    assert int8["loss_split"]["device"] == {"value": 0, "low": 0, "high": 0, "resolved": True}


def test_without_labels_variants_are_judged_by_agreement(edgewise, classifier, colours):
    flags = ("--mean=-1000", "--recipes", "int8-max", "--no-labels")
    found = rows(edgewise.json("sweep", classifier, *QUICK, *flags))
    assert found["fp32"]["metrics"] == {"agreement": 1} and found["fp32"]["within_budget"]
    assert found["int8-max"]["metrics"]["agreement"] < 0.5 and not found["int8-max"]["within_budget"]
    assert "no labels" in edgewise("sweep", classifier, *QUICK, *flags).stdout


def test_a_failed_variant_gets_a_row_and_the_others_go_on(edgewise, classifier, colours):
    (edgewise.folder / "out/model.fp16.ewp").mkdir(parents=True)
    document = edgewise.json("sweep", classifier, *QUICK, "--recipes", "fp16,int8-max,fp16", status=2)
    assert document["recommended"]
    assert [row["status"] for row in document["results"]] == ["ok", "failed", "ok"]
    assert "model.fp16.ewp" in rows(document)["fp16"]["reason"] and "metrics" not in rows(document)["fp16"]


def test_without_a_baseline_nothing_is_recommended(edgewise, classifier, colours):
    (edgewise.folder / "out/model.fp32.onnx").mkdir(parents=True)
    document = edgewise.json("sweep", classifier, *QUICK, "--recipes", "fp16", status=2)
    assert [row["status"] for row in document["results"]] == ["failed", "ok"]
    assert document["recommended"] is None and "change" not in rows(document)["fp16"]


def test_a_quantized_model_is_swept(edgewise, classifier, colours):
    edgewise("quantize", classifier, *INT8, "-o", "int8.onnx")
    (row,) = edgewise.json("sweep", "int8.onnx", *QUICK)["results"]
    assert (row["recipe"], row["artifact"], row["metrics"]["top1"]) == (
        "original",
        "out/int8.original.ewp",
        0.8,
    )
    assert row["quantized"]["weights_by_type"] == {"int8": 1} and "fp32" not in edgewise("report").stdout
    document = edgewise.json("sweep", "int8.onnx", *QUICK, "--recipes", "fp32,int8-max", status=2)
    assert list(rows(document)) == ["original", "int8-max"]
    assert "quantized already" in rows(document)["int8-max"]["reason"]


@pytest.mark.parametrize("batch", ["N", 7])
def test_quantize_is_repeatable(edgewise, colours, batch):
    model = edgewise.save(colour_classifier(batch))
    (colours / "labels.txt").unlink()
    document = edgewise.json("quantize", model, *INT8, "--threads", 1, "-o", "one.onnx")
    edgewise("quantize", model, *INT8, "--threads", 2, "--fresh", "-o", "two.onnx")
    one = (edgewise.folder / "one.onnx").read_bytes()
    assert one == (edgewise.folder / "two.onnx").read_bytes()
    assert document["size_bytes"] == len(one) and document["calibration"]["samples"] == 30
    assert "QuantizeLinear" in {node.op_type for node in onnx.load_from_string(one).graph.node}
