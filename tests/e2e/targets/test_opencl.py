"""The opencl back end, on PoCL. Tests of flags and plumbing use Oclgrind, which compiles far sooner."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cases import CASES, FOLDER
from device_work import DEMO, FASHION
from harness import OCLGRIND, assert_close, make_model, port, reference
from onnx import helper
from rigs import install
from vendors import residual_classifier, rows_of

ON_IT = ("--backend", "opencl")
IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)


@pytest.fixture
def pocl(monkeypatch, tmp_path):
    """As the only driver, with a small limit on work-groups, and compiling a kernel once for all sizes."""
    (tmp_path / "vendors").mkdir()
    (tmp_path / "vendors/pocl.icd").symlink_to("/etc/OpenCL/vendors/pocl.icd")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.setenv("POCL_MAX_WORK_GROUP_SIZE", "64")
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")


@pytest.fixture
def oclgrind(monkeypatch):
    monkeypatch.setenv("EDGEWISE_OPENCL", OCLGRIND)


@pytest.fixture
def network(edgewise):
    return edgewise.save(residual_classifier())


def sorting_model():
    """A dense layer, a step that has no kernel, and another dense layer of three times the work."""
    random = np.random.default_rng(0)
    weights = {"a": random.random((4, 4), np.float32), "b": random.random((4, 12), np.float32), "k": [4]}
    nodes = [
        helper.make_node("MatMul", ["x", "a"], ["mixed"], "before"),
        helper.make_node("TopK", ["mixed", "k"], ["sorted", "order"], "sort"),
        helper.make_node("MatMul", ["sorted", "b"], ["y"], "after"),
    ]
    return make_model(
        nodes, [port("x", [1, 4])], [port("y", [1, 12]), port("order", [1, 4], np.int64)], weights
    )


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "least_cosine"), [("fp32", 0.9999), ("fp16", 0.995)])
def test_yolox_matches_the_cpu_with_every_step_on_the_device(
    edgewise, pocl, shared_data, precision, least_cosine
):
    edgewise("compile", shared_data / "models/yolox_nano.onnx", "-o", "yolox.ewp")
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, 416, 416)).astype(np.float32)
    (theirs,) = edgewise.run("yolox.ewp", [image])
    (ours,) = edgewise.run("yolox.ewp", [image], *ON_IT, "--no-fallback", "--opencl-precision", precision)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > least_cosine
    assert (np.abs(ours - theirs).max() < 1e-5 * np.abs(theirs).max()) == (precision == "fp32")


@pytest.mark.slow
def test_one_sweep_has_both_engines_side_by_side(edgewise, pocl):
    sweep = ("sweep", DEMO, "--data", FASHION, "--preprocess", "unit", "--limit", 100, "--calib-samples", 16)
    sweep += ("--recipes", "int8-max", "--backend", "cpu,opencl", "--runs", 3, "--max-drop", 5)
    rows = rows_of(edgewise.json(*sweep))
    assert [row["status"] for row in rows.values()] == ["ok"] * 4
    for recipe in ("fp32", "int8-max"):
        cpu, gpu = rows[recipe, "cpu"], rows[recipe, "opencl"]
        assert gpu["metrics"]["top1"] == cpu["metrics"]["top1"] and gpu["latency_ms"]["median"] > 0
        assert gpu["mac_share"] == {"opencl": 1, "cpu": 0} and "OpenCL on a CPU" in gpu["tool"]
        assert any("emulated in float32" in note for note in gpu["notes"]) == (recipe == "int8-max")
    assert len(list((edgewise.folder / "out").glob("*.ewp"))) == 2
    edgewise(*sweep, "--keep-timings")
    again = json.loads((edgewise.folder / "out/results.json").read_text())
    assert {job["status"] for job in again["jobs"]} == {"cached"}


@pytest.mark.slow
def test_one_model_runs_on_the_cpu_beside_another_on_opencl(edgewise, pocl, classifier):
    both = ("bench", classifier, DEMO, "--backend", "cpu,opencl", "--concurrent", "--duration", 0.2)
    document = edgewise.json(*both)
    assert document["concurrent"]
    assert [(row["backend"], "opencl" in row) for row in document["results"]] == [
        ("cpu", False),
        ("opencl", True),
    ]
    assert all(row["runs"] > 1 for row in document["results"])


@pytest.mark.slow
def test_too_little_memory_and_a_failed_build_are_named(edgewise, pocl, network, monkeypatch):
    node = helper.make_node("Neg", ["x"], ["y"])
    large = edgewise.save(make_model([node], [port("x", [300, 1000, 1000])], [port("y", None)]), "large.onnx")
    monkeypatch.setenv("POCL_MEMORY_LIMIT", "1")
    assert "has too little memory: one tensor takes 1145 MiB" in edgewise.fails(
        "bench", large, *ON_IT, status=4
    )
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-DVector=")
    stderr = edgewise("bench", network, *ON_IT, "--no-cache", status=4).stderr
    assert (
        "failed to build the kernel 'elementwise'" in stderr.splitlines()[0]
        and "error" in stderr.splitlines()[-1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("row", CASES, ids=lambda row: row["case"])
def test_case(edgewise, oclgrind, row):
    folder = FOLDER / row["case"]
    inputs, expected = (
        [np.load(path) for path in sorted(folder.glob(f"{stem}_*.npy"))] for stem in ("input", "expected")
    )
    outputs = edgewise.run(folder / "model.onnx", inputs, *ON_IT, "--no-fallback", "--check-bounds")
    for ours, theirs in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, float(row["atol"]), err_msg=row["checks"], strict=True)


def test_a_step_without_a_kernel_runs_on_the_cpu_unless_that_is_refused(edgewise, oclgrind):
    model, x = edgewise.save(sorting_model()), np.float32([[3, -1, 2, 0.5]])
    for ours, theirs in zip(edgewise.run(model, [x], *ON_IT), reference(model, [x]), strict=True):
        assert_close(ours, theirs)
    document = edgewise.json("bench", model, *ON_IT, "--runs", 1, "--profile")
    assert [node["provider"] for node in document["placement"]] == ["OpenCL", "CPU", "OpenCL"]
    assert [layer["kernel"].startswith("cpu_") for layer in document["profile"]["layers"]] == [
        False,
        True,
        False,
    ]
    assert "100.0% of the MACs run on OpenCL" in document["notes"][0] and "'sort'" in document["notes"][0]
    for command in (("bench", model), ("validate", model), ("compile", model, "-o", "plan.ewp")):
        assert "no kernel for 'sort' (TopK" in edgewise.fails(*command, *ON_IT, "--no-fallback", status=3)


def test_eval_and_validate_know_its_precision(edgewise, oclgrind, network, colours):
    command = ("eval", network, "--data", colours, "--preprocess", "unit", "--limit", 6)
    assert edgewise.json(*command, *ON_IT)["metrics"]["top1"] == edgewise.json(*command)["metrics"]["top1"]
    validate = ("validate", network, *ON_IT, "--samples", 1, "--no-fallback")
    exact, halves = (
        edgewise.json(*validate, "--layers"),
        edgewise.json(*validate, "--opencl-precision", "fp16"),
    )
    assert (exact["precision"], halves["precision"]) == ("fp32", "fp16")
    assert exact["outputs"][0]["sqnr_db"] > 100 > halves["outputs"][0]["sqnr_db"] > 50
    assert "stored as float16" in halves["notes"][0] and exact["notes"] == []


def test_a_limit_splits_launches(edgewise, oclgrind):
    model = edgewise.save(
        make_model([helper.make_node("Neg", ["x"], ["y"])], [port("x", [4096])], [port("y", None)])
    )
    bench = ("bench", model, *ON_IT, "--runs", 1)
    whole, split = edgewise.json(*bench)["opencl"], edgewise.json(*bench, "--launch-limit", 0.01)["opencl"]
    assert (whole["launches"], whole["longest_launch_ms"]) == (1, None)
    assert split["launches"] > 1 and split["longest_launch_ms"] > 0
    for limit, is_missed in {0.01: True, 60_000: False}.items():
        assert ("misses --launch-limit" in edgewise(*bench, "--launch-limit", limit).stdout) == is_missed


def test_a_fetched_cache_spares_an_application_all_compiling(edgewise, oclgrind, cache, network, program):
    fetch = ("devices", "--device", "local", "--fetch-cache", "shipped")
    assert "no OpenCL cache yet" in edgewise.fails(*fetch)
    edgewise("compile", network, "-o", "plan.ewp")
    bench = ("bench", "plan.ewp", *ON_IT, "--runs", 1, "--warmup", 1)
    first, second = edgewise.json(*bench, "--tune"), edgewise.json(*bench)
    assert first["opencl"]["programs_compiled"] > second["opencl"]["programs_cached"] > 0
    assert (second["opencl"]["programs_compiled"], second["cache"], second["tuned"]) == (0, "mapped", True)
    (device,) = edgewise.json(*fetch)["devices"]
    assert len(device["fetched"]) == 1
    (cache / "packed" / Path(device["fetched"][0]).name).write_bytes(b"junk")
    assert "no OpenCL cache yet" in edgewise.fails(*fetch)

    IMAGE.tofile(edgewise.folder / "x.bin")
    command = [program.with_name("run_plan"), "plan.ewp", "x.bin", "y.bin", "backend=opencl", "cache=shipped"]
    said = subprocess.run(command, cwd=edgewise.folder, capture_output=True, text=True, check=True).stdout
    assert said == "opencl on Oclgrind Simulator, tuned, cache mapped, 0 programs compiled\n"
    assert_close(np.fromfile(edgewise.folder / "y.bin", np.float32)[None], reference(network, [IMAGE])[0])


def test_devices_are_listed_and_chosen(edgewise, network):
    named = ("--opencl-library", OCLGRIND)
    (device,) = edgewise.json("devices", "--device", "local", *named)["devices"]
    assert "opencl" in device["backends"] and [one["name"] for one in device["opencl"]] == [
        "Oclgrind Simulator"
    ]
    assert "OpenCL 0  Oclgrind Simulator" in edgewise("devices", "--device", "local", *named).stdout
    assert_close(
        edgewise.run(network, [IMAGE], *ON_IT, *named, "--opencl-device", "GRIND")[0],
        reference(network, [IMAGE])[0],
    )
    assert "choose --opencl-device from: 0 (Oclgrind" in edgewise.fails(
        "bench", network, *ON_IT, *named, "--opencl-device", 1
    )


def test_the_search_passes_a_loader_that_has_no_driver(edgewise, monkeypatch):
    (lib := edgewise.folder / "lib").mkdir()
    (lib / "libmali.so").symlink_to(OCLGRIND)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(lib))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(lib))
    (device,) = edgewise.json("devices", "--device", "local")["devices"]
    assert [one["name"] for one in device["opencl"]] == ["Oclgrind Simulator"]


def test_what_is_missing_is_named(edgewise, network, monkeypatch, tmp_path):
    bench = ("bench", network, *ON_IT)
    assert "absent.so" in edgewise.fails(*bench, "--opencl-library", "absent.so", status=4)
    assert "clBuildProgram" in edgewise.fails(*bench, "--opencl-library", "libm.so.6", status=4)
    assert "'fast' is not a number of milliseconds" in edgewise.fails(*bench, "--launch-limit", "fast")
    assert "--no-fallback is for --backend opencl" in edgewise.fails("bench", network, "--no-fallback")
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    assert "finds no OpenCL device" in edgewise.fails(*bench, status=4)
    (device,) = edgewise.json("devices", "--device", "local")["devices"]
    assert device["opencl"] == [] and "opencl" not in device["backends"]
    monkeypatch.setenv("ANDROID_ROOT", "/system")
    monkeypatch.setenv("ANDROID_DATA", "/data")
    assert "built with the Android NDK" in edgewise.fails(*bench, status=4)


@pytest.mark.rigs
def test_over_ssh_the_cache_stays_on_the_board_until_it_is_cleaned(edgewise, lab, network):
    board = lab.openssh()
    remote = ("--device", board.address, "--device-dir", board.root, "--opencl-library", OCLGRIND)
    assert_close(edgewise.run(network, [IMAGE], *ON_IT, *remote)[0], reference(network, [IMAGE])[0])
    again = edgewise.json("bench", network, "--runs", 1, *ON_IT, *remote)
    assert again["opencl"]["programs_compiled"] == 0 and again["links"][0]["sent_bytes"]["runner"] == 0
    (device,) = edgewise.json("devices", *remote, "--fetch-cache", "shipped")["devices"]
    (there,) = board.root.glob("edgewise-*/packed/*")
    assert (edgewise.folder / device["fetched"][0]).read_bytes() == there.read_bytes()
    edgewise("devices", "--clean", *remote[:4])
    assert not list(board.root.glob("edgewise-*"))


@pytest.mark.rigs
def test_a_board_without_opencl_says_so(edgewise, lab, network):
    board = lab.dropbear()
    install(edgewise.program.with_name("edgewise-dynamic"), board.root)  # for the rest of glibc
    assert "there is no OpenCL library" in edgewise.fails(
        "bench", network, *ON_IT, "--device", board.address, status=4
    )


@pytest.mark.emulated
@pytest.mark.parametrize(
    ("cpu", "system"), [("cortex-a53", "aarch64-linux-gnu"), ("cortex-a7", "arm-linux-gnueabihf")]
)
def test_the_arm_runners_start_and_search_for_a_library(edgewise, network, monkeypatch, cpu, system):
    monkeypatch.setenv("QEMU_LD_PREFIX", f"/usr/{system}")
    assert "there is no OpenCL library" in edgewise.fails(
        "validate", network, *ON_IT, "--device", f"qemu://{cpu}", status=4
    )
