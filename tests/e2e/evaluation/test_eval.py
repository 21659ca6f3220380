import os
import pty
import subprocess

import pytest
from harness import colour_classifier, write_colours

UNIT = ("--data", "colours", "--preprocess", "unit")


@pytest.mark.parametrize("batch", ["N", 1, 7, 64])
def test_the_score_does_not_depend_on_the_batch(edgewise, batch):
    write_colours(edgewise.folder / "colours", count=300, mislabelled=60)
    document = edgewise.json("eval", edgewise.save(colour_classifier(batch)), *UNIT)
    assert (document["samples"], document["skipped"]) == (300, 0)
    assert (document["metrics"]["top1"], document["metrics"]["top5"]) == (0.8, 1.0)
    assert document["intervals"]["top1"]["low"] < 0.8 < document["intervals"]["top1"]["high"]


def test_a_plan_is_scored(edgewise, classifier, colours):
    edgewise("compile", classifier, "-o", "model.ewp")
    assert "80.00%" in edgewise("eval", "model.ewp", *UNIT).stdout


def test_a_limit_takes_the_same_sample_each_time(edgewise, classifier, colours):
    first = edgewise.json("eval", classifier, *UNIT, "--limit", 10)
    assert first["samples"] == 10 and first == edgewise.json("eval", classifier, *UNIT, "--limit", 10)
    assert edgewise.json("eval", classifier, *UNIT, "--limit", 1000)["samples"] == 30


@pytest.mark.parametrize("mean", [["-9,0,0"], ["-9", "0", "0"]])
def test_flags_override_the_preset(edgewise, classifier, mean):
    write_colours(edgewise.folder / "colours", count=60, mislabelled=0)
    document = edgewise.json("eval", classifier, *UNIT, "--mean", *mean, "--std", "0.229", "--fit", "stretch")
    assert document["preprocess"]["mean"] == [-9, 0, 0] and document["preprocess"]["std"] == [0.229] * 3
    assert document["metrics"]["top1"] == pytest.approx(1 / 3)  # all look red
    assert "near chance" in document["warnings"][0]
    assert edgewise.json("eval", classifier, *UNIT, "--bgr")["metrics"]["top1"] == pytest.approx(1 / 3)


def test_unreadable_samples_are_counted_and_named(edgewise, classifier, colours):
    (colours / "000.png").write_bytes(b"not a picture")
    (colours / "017.png").write_bytes((colours / "017.png").read_bytes()[:80])
    document = edgewise.json("eval", classifier, *UNIT)
    assert (document["samples"], document["skipped"]) == (28, 2)
    assert document["metrics"]["top1"] == pytest.approx(23 / 28)
    assert "000.png" in document["skipped_samples"][0] and "017.png" in document["skipped_samples"][1]
    assert "017.png" in edgewise("eval", classifier, *UNIT).stdout


def test_too_many_unreadable_samples_fail(edgewise, classifier, colours):
    for index in range(4):
        (colours / f"{index:03}.png").write_bytes(b"")
    line = edgewise.fails("eval", classifier, *UNIT)
    assert "too many" in line and "000.png" in line


def test_labels_must_suit_the_model(edgewise, classifier, colours):
    (edgewise.folder / "other.txt").write_text("000.png 0\n001.png 3\n")
    line = edgewise.fails("eval", classifier, *UNIT, "--labels", "other.txt")
    assert "001.png" in line and "3 classes" in line
    (colours / "labels.txt").unlink()
    assert "--labels" in edgewise.fails("eval", classifier, *UNIT)


def test_only_a_classifier_is_scored(edgewise, classifier, colours):
    assert "one score for each class" in edgewise.fails("eval", classifier, *UNIT, "--outputs", "mixed")
    assert "2 outputs" in edgewise.fails("eval", classifier, *UNIT, "--outputs", "pooled,scores")
    for flags in (["pooled"], ["mixed,scores"], ["pooled,scores", "--scores", "pooled"]):
        assert edgewise.json("eval", classifier, *UNIT, "--outputs", *flags)["metrics"]["top1"] == 0.8


def test_the_change_from_another_model_is_paired(edgewise, classifier, colours):
    edgewise.save(colour_classifier(mixing=[[1, 0, 0], [0, 1, 1], [0, 0, 0]]), "no_blue.onnx")
    document = edgewise.json("eval", "no_blue.onnx", *UNIT, "--against", classifier)
    change = document["change"]["top1"]
    assert document["against"]["metrics"]["top1"] == 0.8 and change["value"] == pytest.approx(-8 / 30)
    assert change["low"] < change["value"] < change["high"] < 0 and change["resolved"]
    assert (
        "cannot resolve"
        in edgewise("eval", "no_blue.onnx", *UNIT, "--against", classifier, "--limit", 4).stdout
    )


def test_without_labels_the_metric_is_agreement(edgewise, classifier, colours):
    edgewise.save(colour_classifier(mixing=[[1, 0, 0], [0, 1, 1], [0, 0, 0]]), "no_blue.onnx")
    (colours / "labels.txt").unlink()
    command = ("eval", "no_blue.onnx", *UNIT, "--against", classifier)
    assert "--task classification" in edgewise.fails(*command)
    document = edgewise.json(*command, "--task", "classification")
    assert document["metrics"] == {"agreement": pytest.approx(2 / 3)}
    assert document["intervals"]["agreement"]["low"] < 0.6


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_that_is_erased(edgewise, classifier, colours, no_color):
    screen, terminal = pty.openpty()
    command = edgewise.command("eval", classifier, *UNIT)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(
        command, cwd=edgewise.folder, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True
    )
    os.close(terminal)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    assert "scoring 0/30" in shown and shown.endswith(" \r")
    assert ("\x1b" in shown) == (not no_color)
