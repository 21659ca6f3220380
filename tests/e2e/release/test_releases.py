"""What users stored with each release, and wrote against it, still works. tests/saved never changes."""

import json
import re
import shutil

import numpy as np
import pytest
from harness import REPOSITORY, assert_close, reference
from packages import Package, succeed

SAVED = REPOSITORY / "tests/saved"
IMAGE = np.random.default_rng(1).random((1, 3, 8, 8), np.float32)


@pytest.fixture(params=["0.1.0"])
def release(request, edgewise, colours):
    """Its files, in the test's folder, with the model and the data that its project names."""
    shutil.copy(SAVED / "network.onnx", edgewise.folder)
    return shutil.copytree(SAVED / request.param, edgewise.folder, dirs_exist_ok=True)


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for part in value for key in keys_of(part, path)}
    parts = value.items() if isinstance(value, dict) else ()
    return {key for name, part in parts for key in {f"{path}/{name}", *keys_of(part, f"{path}/{name}")}}


def test_its_plans_run(edgewise, release):
    (expected,) = reference(release / "network.onnx", [IMAGE])
    for recipe, tolerance in {"fp32": 1e-5, "fp16": 2e-3, "int8": 0.05, "w4a8": 0.3}.items():
        assert_close(edgewise.run(f"results/network.{recipe}.ewp", [IMAGE])[0], expected, tolerance)
    np.testing.assert_array_equal(
        edgewise.run("results/network.int8.ewp", [IMAGE])[0], np.load(release / "int8.npy")
    )


def test_its_results_open_and_its_project_gives_all_their_keys(edgewise, release):
    old = json.loads((release / "results/results.json").read_text())
    table = edgewise("report", "results", "--format", "csv").stdout
    assert all(row["recipe"] in table for row in old["results"])
    edgewise("report", "results", "-o", "page.html", "-o", "junit.xml")
    edgewise("compare", "results/results.json", "results/results.json")
    edgewise("package", "results", "-o", "app.tgz")
    new = edgewise.json("sweep", "--expect", 0)  # its network is untrained
    assert keys_of(old) - keys_of(new) == set()
    assert new["results"][0]["metrics"]["top1"] == old["results"][0]["metrics"]["top1"]


def test_a_sweep_takes_over_its_output_folder(edgewise, release):
    edgewise("sweep", "--expect", 0, "--recipes", "int8", "-o", "results")
    assert sorted(file.name for file in release.glob("results/*.ewp")) == [
        "network.fp32.ewp",
        "network.int8.ewp",
    ]


def test_its_flags_are_all_there(edgewise, release):
    for command, *flags in map(str.split, (release / "flags.txt").read_text().splitlines()):
        assert set(flags) - set(re.findall(r"--[\w-]+", edgewise(command, "--help-all").stdout)) == set()


@pytest.mark.slow
@pytest.mark.parametrize("header", ["its own", "today's"])
def test_its_c_program_builds_and_runs(edgewise, release, header):
    package = Package.of(edgewise, "results/network.fp32.ewp")
    if header == "today's":
        (release / "edgewise.h").unlink()
    succeed("gcc", "-std=c99", "-Wall", "-Werror", "program.c", *package.flags(), cwd=release)
    scores = succeed("./a.out", "results/network.fp32.ewp", cwd=release).split()
    assert_close(np.float32([scores]), reference(release / "network.onnx", [np.ones_like(IMAGE)])[0])
