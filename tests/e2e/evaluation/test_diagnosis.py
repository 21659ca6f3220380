"""Each usual mistake is found, and the flags that are printed mend it."""

import shlex
import shutil

import numpy as np
import pytest
from swatches import CLASSES, nearest_colour


@pytest.mark.parametrize(
    ("model", "given", "cause", "fixed"),
    [
        (nearest_colour("imagenet"), "imagenet --bgr", "the channel order", "--preprocess imagenet"),
        (nearest_colour("unit"), "raw", "the pixel scale", "--preprocess unit"),
        (nearest_colour("caffe"), "imagenet", "the pixel scale", "--preprocess caffe"),
        (nearest_colour("inception"), "unit", "the mean or deviation", "--preprocess inception"),
        (nearest_colour("unit", range(-1, CLASSES)), "unit", "a shift of the labels", "--label-offset 1"),
        (
            nearest_colour("unit", sorted(range(CLASSES), key=str)),
            "unit",
            "the class order",
            "--class-order as-text",
        ),
        (
            nearest_colour("unit", range(CLASSES)[::-1]),
            "unit",
            "the class order",
            "--class-order 11,10,9,8,7,6,5,4,3,2,1,0",
        ),
        (nearest_colour("caffe", range(-1, CLASSES)), "unit", "a shift of the labels", "--label-offset 1"),
    ],
    ids=range(8),
)
def test_the_printed_flags_fix_the_mistake(edgewise, swatches, model, given, cause, fixed):
    command = ("eval", edgewise.save(model), *swatches, "--expect", 0.99)
    preprocessing = ["--preprocess", *given.split()]
    assert f"\n  {fixed}" in edgewise(*command, *preprocessing, status=1).stdout
    remedy = edgewise.json(*command, *preprocessing, status=1)["diagnosis"]["remedy"]
    assert cause in remedy["causes"] and remedy["before"] < 0.9 and remedy["after"] == 1
    document = edgewise.json(
        *command, *(remedy["preprocess_flags"] or preprocessing), *(remedy["class_flags"] or [])
    )
    assert document["metrics"]["top1"] == 1 and document["diagnosis"] is None


def test_a_score_near_chance_is_diagnosed_unasked(edgewise, swatches):
    flags = (edgewise.save(nearest_colour("unit")), *swatches, "--preprocess", "raw")
    for command in (("eval", *flags), ("sweep", *flags, "--recipes", "fp16", "--runs", 1)):
        text = edgewise(*command, status=int(command[0] == "sweep")).stdout  # which recommends nothing
        (line,) = [line for line in text.splitlines() if line.startswith("  --")]
        assert shlex.split(line) == ["--preprocess", "unit"] and "Ship" not in text
        assert (
            edgewise.json(*command, "--no-diagnosis", status=int(command[0] == "sweep"))["diagnosis"] is None
        )
    assert edgewise.json(*command, "--expect", 50, status=1)["falls_short"]


def test_a_sweep_repeats_its_diagnosis_only_when_its_samples_change(edgewise, swatches, cache):
    flags = ("--preprocess", "raw", "--limit", 36, "--recipes", "fp16", "--runs", 1, "--keep-timings")
    command = ("sweep", edgewise.save(nearest_colour("unit")), *swatches, *flags, "--calib", "train")
    shutil.copytree(edgewise.folder / "swatches", edgewise.folder / "train")

    def sweep(*more):
        return edgewise.json(*command, *more, status=1)

    sweep("--no-diagnosis")
    others = set((cache / "steps").iterdir())
    diagnosis = sweep()["diagnosis"]
    assert diagnosis["remedy"]["after"] == 1
    # A diagnosis that runs replaces its record with a new file.
    (record,) = set((cache / "steps").iterdir()) - others
    inode = record.stat().st_ino
    assert sweep()["diagnosis"] == diagnosis and record.stat().st_ino == inode
    assert sweep("--no-diagnosis")["diagnosis"] is None
    assert sweep("--fresh")["diagnosis"] == diagnosis and record.stat().st_ino != inode

    # The diagnosis also reads the samples that --limit leaves out, which no step's key covers.
    for file in sorted(edgewise.folder.glob("swatches/0/*")):
        original = file.read_bytes()
        file.write_bytes((edgewise.folder / "swatches/1/1.png").read_bytes())
        document = sweep()
        if {job["status"] for job in document["jobs"]} == {"cached"}:
            break
        file.write_bytes(original)
    else:
        pytest.fail("a step reads each of these files")
    assert document["diagnosis"]["remedy"]["after"] == pytest.approx(71 / 72)


def test_no_remedy_is_invented(edgewise, swatches):
    lines = [f"{path.relative_to(edgewise.folder)}" for path in sorted(edgewise.folder.glob("swatches/*/*"))]
    labels = np.random.default_rng(0).integers(0, CLASSES, len(lines))
    (edgewise.folder / "random.txt").write_text(
        "".join(f"{line} {label}\n" for line, label in zip(lines, labels, strict=True))
    )
    command = (
        "eval",
        edgewise.save(nearest_colour("unit")),
        "--data",
        "random.txt",
        "--preprocess",
        "unit",
        "--expect",
        50,
    )
    diagnosis = edgewise.json(*command, status=1)["diagnosis"]
    assert diagnosis["remedy"] is None and diagnosis["settings_tried"] >= 20
