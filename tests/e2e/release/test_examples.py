"""The project files in examples/, at a small scale, on real ssh and adb servers."""

import json
import shutil
from xml.etree import ElementTree

import pytest
from device_work import SWEEP, scores
from harness import REPOSITORY, snapshot

pytestmark = pytest.mark.rigs


@pytest.fixture
def examples(edgewise):
    (edgewise.folder / "demo").symlink_to(REPOSITORY / "demo")
    return shutil.copytree(REPOSITORY / "examples", edgewise.folder / "examples")


def test_a_classifier_across_all_recipes_on_an_ssh_board(edgewise, lab, examples):
    lab.call_it_board(lab.dropbear())
    sweep = (
        "sweep",
        "examples/classifier-over-ssh.yaml",
        "--limit",
        200,
        "--calib-samples",
        32,
        "--runs",
        1,
        "--max-drop",
        5,
    )
    document = edgewise.json(*sweep)
    recipes = [recipe["name"] for recipe in edgewise.json("quantize", "--list")["recipes"]]
    assert [(row["recipe"], row["device"], row["status"]) for row in document["results"]] == [
        (name, "board", "ok") for name in recipes
    ]
    assert (
        document["results"][0]["budgets_missed"] == ["size"]
        and (edgewise.folder / document["recommended"]["artifact"]).exists()
    )
    assert ElementTree.parse(edgewise.folder / "out/classifier/junit.xml").getroot()[0].get("failures") == "0"
    lab.ssh_config.write_text("")  # a dry run does not connect
    assert {job["status"] for job in edgewise.json(*sweep, "--keep-timings", "--dry-run")["jobs"]} == {
        "cached"
    }


def test_a_detector_on_coco_over_adb(edgewise, lab, examples, shared_data):
    phone = lab.attach(lab.phone())
    for name, source in {
        "yolox_nano.onnx": "models/yolox_nano.onnx",
        "coco": "coco",
        "photographs": "imagenet",
    }.items():
        (examples / name).symlink_to(shared_data / source)
    flags = ("--limit", 12, "--calib-samples", 16, "--runs", 1, "--keep", "50%")
    rows = edgewise.json("sweep", "examples/detector-over-adb.yaml", *flags)["results"]
    assert [(row["recipe"], row["device"], row["samples"]) for row in rows] == [
        (name, phone.address, 12) for name in ("fp32", "fp16", "int8")
    ]
    assert min(row["metrics"]["ap"] for row in rows) > 0.15


def test_several_models_from_a_mace_file_on_its_board(edgewise, lab, examples):
    lab.call_it_board(lab.dropbear())
    files = ("examples/mace-deployment.yml", "--device-yml", "examples/mace-boards.yml")
    rows = edgewise.json("sweep", *files, "--only", "pi", "--launcher", "qemu-aarch64", "--runs", 1)[
        "results"
    ]
    assert [(row["model_name"], row["device"], row["abi"], row["within_budget"]) for row in rows] == [
        (name, "pi", "aarch64", True) for name in ("classifier", "classifier", "features")
    ]


def test_maces_abis_and_socs_choose_phones(edgewise, lab, examples):
    lab.attach(lab.phone("kona", "x86_64"))
    file = examples / "mace-deployment.yml"
    file.write_text(file.read_text().replace("[host, arm64]", "[host, arm64-v8a]\ntarget_socs: [kona]"))
    rows = edgewise.json("sweep", file, "--only", "features", "--runs", 1, status=4)["results"]
    assert [(row["device"], row["status"]) for row in rows] == [("local", "ok"), ("arm64-v8a-kona", "failed")]
    assert "with that SoC and ABI" in rows[1]["reason"]


def test_a_name_for_all_phones_keeps_them_apart(edgewise, lab, classifier):
    phones = sorted(lab.attach(lab.phone()).address for _ in range(2))
    (edgewise.folder / "edgewise.yaml").write_text(
        "models: model.onnx\nrecipes: fp32\ndevices: {all: 'adb://*'}\n"
    )
    assert [row["device"] for row in edgewise.json("sweep", "--runs", 1)["results"]] == [
        f"all {phone}" for phone in phones
    ]


@pytest.mark.parametrize("size", ["200k", "700k"])
def test_a_disk_that_fills_loses_and_spoils_nothing(edgewise, lab, monkeypatch, size):
    expected, disk = scores(edgewise.json(*SWEEP)), edgewise.folder / "disk"
    disk.mkdir()
    lab.mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk)
    monkeypatch.setenv("EDGEWISE_CACHE", str(disk / "cache"))
    assert "No space left" in edgewise(*SWEEP, "-o", "disk/out", status=2).stderr
    assert json.loads((disk / "out/results.json").read_text())["results"]
    assert not [path for path in snapshot(disk) if path.suffix == ".partial"]
    lab.remount(disk, "size=100m")
    assert scores(edgewise.json(*SWEEP, "-o", "disk/out")) == expected
