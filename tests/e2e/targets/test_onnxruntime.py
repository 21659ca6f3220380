"""The onnxruntime back end, against the real library."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from detectors import detector, retinanet
from device_work import DEMO, FASHION, scores
from harness import REPOSITORY, assert_close, make_model, port, reference
from onnx import helper, numpy_helper
from vendors import KIT, residual_classifier, rows_of

pytestmark = pytest.mark.usefixtures("dynamic_runner")

ON_IT = ("--backend", "onnxruntime")
WHEEL = Path(onnxruntime.__file__).parent
IMAGE = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)


@pytest.fixture
def older_library():
    if not KIT.exists():
        pytest.skip("conda-forge's ONNX Runtime is not installed")
    return KIT / "lib"


def test_one_sweep_has_both_engines_side_by_side(edgewise):
    sweep = ("sweep", DEMO, "--data", FASHION, "--preprocess", "unit", "--limit", 100, "--calib-samples", 16)
    sweep += ("--recipes", "int8-max", "--backend", "cpu,onnxruntime", "--runs", 3, "--max-drop", 5)
    rows = rows_of(edgewise.json(*sweep))
    assert list(rows) == [
        (recipe, engine) for engine in ("cpu", "onnxruntime") for recipe in ("fp32", "int8-max")
    ]
    assert {row["status"] for row in rows.values()} == {"ok"}
    ours, theirs = rows["fp32", "cpu"], rows["fp32", "onnxruntime"]
    assert (
        theirs["metrics"]["top1"] == ours["metrics"]["top1"] and theirs["scores_hash"] != ours["scores_hash"]
    )
    assert theirs["tool"] == f"ONNX Runtime {onnxruntime.__version__} on CPU" and theirs["isa"] is None
    assert theirs["latency_ms"]["median"] > 0 and theirs["load_ms"] > 0
    assert {layer["kernel"] for layer in theirs["profile"]["layers"]} == {"CPU"}
    # Each gets the layout that suits it, and its loss is split by way of that same variant on our engine.
    quantized = rows["int8-max", "onnxruntime"]
    assert (rows["int8-max", "cpu"]["target"], quantized["target"]) == ("cpu", "onnxruntime")
    assert quantized["sha256"] != rows["int8-max", "cpu"]["sha256"] and "device" in quantized["loss_split"]

    text = edgewise(*sweep, "--keep-timings").stdout
    assert "int8-max/onnxruntime" in text and max(map(len, text.splitlines())) <= 100
    again = json.loads((edgewise.folder / "out/results.json").read_text())
    assert {job["status"] for job in again["jobs"]} == {"cached"}
    shared = rows_of(edgewise.json(*sweep, "--target", "cpu", "--only", "compile"))
    assert shared["int8-max", "onnxruntime"]["model"] == shared["int8-max", "cpu"]["model"]


def test_outputs_of_every_type_are_the_librarys(edgewise):
    types = [np.float32, np.float16, np.float64, np.int8, np.uint8, np.int32, np.int64, np.bool_]
    names = [np.dtype(dtype).name for dtype in types]
    nodes = [helper.make_node("Transpose", [name], [f"/{name}:0"]) for name in names]
    model = make_model(
        nodes,
        [port(name, ["N", 3], name) for name in names],
        [port(f"/{name}:0", [3, "N"], name) for name in names],
    )
    inputs = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in types]
    for actual, given in zip(edgewise.run(model, inputs, *ON_IT), inputs, strict=True):
        assert actual.dtype == given.dtype and np.array_equal(actual, given.T)


def test_a_model_is_cut_or_pinned_for_it(edgewise):
    (actual,) = edgewise.run(residual_classifier(), [IMAGE], "--outputs", "d", *ON_IT)
    assert_close(actual, edgewise.run(residual_classifier(), [IMAGE], "--outputs", "d")[0])


def test_shapes_that_depend_on_the_data_can_be_run_and_timed(edgewise, colours):
    model = make_model(
        [helper.make_node("NonZero", ["x"], ["y"])],
        [port("x", [1, 3, 8, 8])],
        [port("y", [4, "n"], np.int64)],
    )
    sparse = IMAGE * (IMAGE > 0.9)
    edgewise.fails("bench", edgewise.save(model), status=3)
    assert np.array_equal(edgewise.run(model, [sparse], *ON_IT)[0], reference(model, [sparse])[0])
    assert edgewise.json("bench", "model.onnx", "--runs", 2, *ON_IT)["runs"] == 2
    assert "--outputs" in edgewise.fails(
        "eval", "model.onnx", "--data", colours, "--preprocess", "unit", *ON_IT, status=3
    )


def test_a_detectors_candidates_are_those_of_our_engine(edgewise, colours):
    command = (
        "eval",
        edgewise.save(detector(retinanet())),
        "--data",
        colours,
        "--no-labels",
        "--decoder",
        "retinanet",
    )
    found = []
    for backend in ("cpu", "onnxruntime"):
        edgewise(*command, "--backend", backend, "--save-detections", "found.json")
        found.append(json.loads((edgewise.folder / "found.json").read_text()))
    assert found[0] and found[0] == found[1]


def test_the_library_is_found_or_named(edgewise, classifier, older_library):
    def tool(*flags, **variables):
        environment = {
            name: value
            for name, value in os.environ.items()
            if not re.match("EDGEWISE_ONNX|VIRTUAL_ENV|CONDA", name)
        }
        done = edgewise(
            "bench", classifier, "--runs", 1, "--json", *ON_IT, *flags, env=environment | variables
        )
        return json.loads(done.stdout)["tool"].split()[2]

    current = onnxruntime.__version__
    assert tool(PATH=str(Path(sys.executable).parent)) == current
    assert tool(VIRTUAL_ENV=sys.prefix) == current
    assert tool(LD_LIBRARY_PATH=str(older_library)) == "1.24.2"
    assert tool(EDGEWISE_ONNXRUNTIME=str(WHEEL), LD_LIBRARY_PATH=str(older_library)) == current
    assert (
        tool(
            "--onnxruntime", os.path.relpath(WHEEL, edgewise.folder), EDGEWISE_ONNXRUNTIME=str(older_library)
        )
        == current
    )


@pytest.mark.slow  # not for the sanitizers, whose runner has loaded the system's C++ library already
def test_a_library_may_bring_a_newer_cxx_library(edgewise, classifier, older_library):
    named = ("--onnxruntime", older_library / "libonnxruntime.so")
    assert edgewise.json("bench", classifier, "--runs", 1, *ON_IT, *named)["tool"].split()[2] == "1.24.2"


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--onnxruntime /nowhere/libonnxruntime.so", 4, "/nowhere/libonnxruntime.so"),
        ("--onnxruntime .", 4, "holds no libonnxruntime.so"),
        ("--onnxruntime libm.so.6", 4, "OrtGetApiBase"),
        ("--provider tensorrt", 4, "has no provider 'tensorrt'; it has Azure, CPU"),
        ("--provider cpu,cuda", 2, "can only be the last"),
        ("--provider-option device_id=0", 2, "needs a --provider"),
        ("--provider cuda --provider-option device_id", 2, "KEY=VALUE"),
        ("--provider npu --provider-library /nowhere.so", 4, "no such file"),
        ("--trtexec trtexec", 2, "is for --backend tensorrt"),
        ("--tune", 2, "for --backend cpu"),
    ],
)
def test_what_cannot_be_had_is_an_error(edgewise, classifier, flags, status, words):
    assert words in edgewise.fails("bench", classifier, *ON_IT, *flags.split(), status=status)


def test_a_library_of_an_unknown_version_is_refused(edgewise, classifier):
    source = """static const char* version(void) { return "2.0.0"; }
                const void* OrtGetApiBase(void) { static const void* base[] = {0, version}; return base; }"""
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", edgewise.folder / "libonnxruntime.so"],
        input=source,
        text=True,
        check=True,
    )
    assert "2.0.0, a version that we do not know" in edgewise.fails(
        "bench", classifier, *ON_IT, "--onnxruntime", ".", status=4
    )


def test_falling_back_to_the_cpu_is_an_error_unless_allowed(edgewise):
    """The wheel's Azure provider takes no ordinary node."""
    command = ("bench", edgewise.save(residual_classifier()), "--runs", 1, *ON_IT, "--provider", "azure")
    assert "Azure leaves 7 of 7 nodes to the CPU: " in edgewise.fails(*command, status=3)
    document = edgewise.json(*command, "--allow-fallback")
    assert {"name": "stem", "op": "Conv", "provider": "CPU"} in document["placement"]
    assert document["notes"][0].startswith("7 of 7 nodes run on the CPU")


def test_a_model_that_it_refuses_is_unsupported(edgewise):
    model = make_model(
        [helper.make_node("Atanh", ["x"], ["y"])], [port("x", [2], np.float64)], [port("y", [2], np.float64)]
    )
    assert "ONNX Runtime: " in edgewise("bench", edgewise.save(model), *ON_IT, status=3).stderr


def test_a_device_lists_the_back_ends_that_it_has(edgewise):
    (local,) = edgewise.json("devices", "--device", "local")["devices"]
    assert local["backends"][:3] == ["cpu", "opencl", "onnxruntime"]


def test_a_plan_is_not_for_it(edgewise, classifier):
    edgewise("compile", classifier, "-o", "model.ewp")
    assert "is a plan" in edgewise.fails("bench", "model.ewp", *ON_IT)


def test_it_runs_beside_our_engine(edgewise, classifier):
    document = edgewise.json(
        "bench", classifier, classifier, "--concurrent", "--duration", 0.1, "--backend", "cpu,onnxruntime"
    )
    assert [(row["backend"], row["runs"] > 0) for row in document["results"]] == [
        ("cpu", True),
        ("onnxruntime", True),
    ]


@pytest.mark.rigs
def test_over_ssh_it_gives_the_same_scores_and_leaves_nothing(edgewise, lab):
    board = lab.openssh()
    command = (
        "eval",
        DEMO,
        "--data",
        FASHION,
        "--preprocess",
        "unit",
        "--limit",
        300,
        "--threads",
        1,
        *ON_IT,
    )
    remote = ("--device", board.address, "--device-dir", board.root, "--onnxruntime", sys.prefix)
    assert scores(edgewise.json(*command, *remote)) == scores(edgewise.json(*command))
    again = edgewise.json("bench", DEMO, "--runs", 2, *ON_IT, *remote)
    assert again["links"][0]["sent_bytes"] == {"runner": 0, "models": 0, "samples": 0}
    edgewise("devices", "--clean", *remote[:4])
    assert not list(board.root.glob("edgewise-*"))


@pytest.mark.rigs
def test_a_board_that_cannot_run_the_dynamic_runner_says_so(edgewise, lab, classifier):
    board = lab.dropbear()
    (board.root / "lib/libgcc_s.so.1").unlink()
    done = edgewise("bench", classifier, *ON_IT, "--device", board.address, status=4)
    assert "error while loading shared libraries" in done.stderr


@pytest.mark.emulated
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates an older x86")
def test_it_warns_where_int8_kernels_can_saturate(edgewise):
    weights = {"w": np.full((16, 64, 1, 1), 1, np.float32)}
    model = make_model(
        [helper.make_node("Conv", ["x", "w"], ["y"]), helper.make_node("Conv", ["y", "v"], ["z"])],
        [port("x", [1, 64, 4, 4])],
        [port("z", [1, 1, 4, 4])],
        weights | {"v": np.eye(1, 16, dtype=np.float32)[..., None, None]},
    )
    np.save(
        edgewise.folder / "samples.npy",
        samples := np.random.default_rng(0).uniform(0.7, 1, (16, 64, 4, 4)).astype(np.float32),
    )
    np.save(edgewise.folder / "x.npy", samples[:1])

    def run(target, *flags):
        edgewise(
            "quantize",
            edgewise.save(model),
            "--recipe",
            "int8-max",
            "--calib",
            "samples.npy",
            "--target",
            target,
            "-o",
            "int8.onnx",
        )
        document = edgewise.json(
            "run", "int8.onnx", "--input", "x.npy", "-o", ".", "--device", "qemu://Haswell", *ON_IT, *flags
        )
        is_wrong = (
            abs(np.load(edgewise.folder / "output_0.npy").mean() / samples[0].sum(axis=0).mean() - 1) > 0.05
        )
        return any("can saturate" in note for note in document["notes"]), is_wrong

    assert run("cpu") == (True, True)
    assert run("onnxruntime") == (False, False)
    assert run("cpu", "--session-option", "session.x64quantprecision=1") == (False, False)


def root_of_a_cortex_a53(root):
    """Files that qemu shows in place of this machine's. ONNX Runtime for Arm crashes on an x86 cpuinfo."""
    files = {
        "proc/cpuinfo": "processor: 0\nFeatures: fp asimd\nCPU implementer: 0x41\nCPU architecture: 8\n"
        "CPU variant: 0x0\nCPU part: 0xd03\nCPU revision: 4\n\n",
        "sys/devices/system/cpu/possible": "0\n",
        "sys/devices/system/cpu/present": "0\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    return root


@pytest.mark.emulated
def test_the_runners_need_only_an_old_glibc_and_the_arm_one_loads_the_real_library(
    edgewise, dynamic_runner, older_library, monkeypatch
):
    for runner in (dynamic_runner, dynamic_runner.with_name("edgewise-dynamic-aarch64")):
        needs = subprocess.run(
            ["readelf", "--version-info", runner], capture_output=True, text=True, check=True
        ).stdout
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs)) <= 28
    monkeypatch.setenv("QEMU_LD_PREFIX", str(root_of_a_cortex_a53(edgewise.folder / "root")))
    flags = ("--device", "qemu://cortex-a53", *ON_IT, "--onnxruntime", REPOSITORY / "build/aarch64-wheels")
    model = residual_classifier()
    assert_close(edgewise.run(model, [IMAGE], *flags)[0], reference(model, [IMAGE])[0])


def test_the_reference_of_validate_has_graph_optimizations_off(edgewise, monkeypatch):
    """The optimizer merges two Q/DQ pairs into one, which loses the rounding of the first."""
    monkeypatch.setenv("EDGEWISE_PYTHON", sys.executable)
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "coarse", "zero"], ["a"]),
        helper.make_node("DequantizeLinear", ["a", "coarse", "zero"], ["b"]),
        helper.make_node("QuantizeLinear", ["b", "fine", "zero"], ["c"]),
        helper.make_node("DequantizeLinear", ["c", "fine", "zero"], ["d"]),
        helper.make_node("Neg", ["d"], ["y"]),
    ]
    model = make_model(nodes, [port("x", IMAGE.shape)], [port("y", IMAGE.shape)])
    constants = {"coarse": np.float32(0.25), "fine": np.float32(1 / 128), "zero": np.uint8(0)}
    model.graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in constants.items())
    (optimized,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": IMAGE})
    assert np.abs(optimized + np.round(IMAGE * 4) / 4).max() > 0.1
    np.save(edgewise.folder / "x.npy", IMAGE)
    flags = ("--against", "onnxruntime", "--input", "x.npy", "--max-error", 1e-6)
    assert edgewise.json("validate", edgewise.save(model), *flags)["passed"]


def test_the_reference_of_validate_takes_external_data_and_dynamic_shapes(edgewise, monkeypatch):
    monkeypatch.setenv("EDGEWISE_PYTHON", sys.executable)
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    model = make_model(nodes, [port("x", ["batch", "rows", 64])], [port("y", ["batch", "rows", 64])])
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    (edgewise.folder / "sub").mkdir()
    onnx.save(model, edgewise.folder / "sub/m.onnx", save_as_external_data=True, location="weights")
    document = edgewise.json("validate", "sub/m.onnx", "--against", "onnxruntime", "--shape", "x=2x5x64")
    assert document["outputs"][0]["sqnr_db"] > 90
