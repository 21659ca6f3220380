"""MACE's deployment files, in both forms."""

import hashlib

import numpy as np
import pytest
import yaml
from caffe_files import layer, write
from harness import OCLGRIND, REPOSITORY

OLD = """\
target_abis: [armeabi-v7a, arm64-v8a]
target_socs: [sdm845]
embed_model_data: 1
vlog_level: 0
models:
  colours:
    platform: onnx
    model_file_path: model.onnx
    model_sha256_checksum: {checksum}
    input_nodes: image
    output_nodes: [mixed]
    input_shapes: 1,8,8,3
    output_shapes:
      - 1,8,8,3
    runtime: neon
    limit_opencl_kernel_time: 0
    dsp_mode: 0
    obfuscate: 1
    fast_conv: 0
    validation_inputs_data: [input.bin]
"""
HERE = ("--device", "local", "--runs", 1)


@pytest.fixture
def deploy(edgewise, classifier):
    np.arange(192, dtype=np.float32).tofile(edgewise.folder / "input.bin")

    def deploy(old="", new=""):
        text = OLD.format(checksum=hashlib.sha256(classifier.read_bytes()).hexdigest())
        (edgewise.folder / "mace.yml").write_text(text.replace(old, new, 1))
        return "mace.yml"

    return deploy


def devices(edgewise, *arguments):
    return sorted({job["device"] for job in edgewise.json("sweep", *arguments, "--dry-run")["jobs"]} - {None})


def test_the_2018_form_is_honoured_or_named(edgewise, deploy):
    assert devices(edgewise, deploy()) == ["arm64-v8a-sdm845", "armeabi-v7a-sdm845"]
    document = edgewise.json("sweep", deploy(), *HERE)
    (row,) = document["results"]
    assert (row["model_name"], row["recipe"], row["within_budget"]) == ("colours", "fp32", True)
    assert row["validation"]["samples"] == 1 and row["validation"]["outputs"][0]["name"] == "mixed"
    idle = {"embed_model_data", "vlog_level", "platform", "limit_opencl_kernel_time"}
    idle |= {"dsp_mode", "obfuscate", "fast_conv"}
    named = [
        key
        for note in document["notes"]
        for key in note.removeprefix("No effect: ").split(" (")[0].split(", ")
    ]
    assert sorted(named) == sorted(idle)


def test_a_gpu_runtime_is_opencl_with_its_settings(edgewise, deploy, monkeypatch):
    monkeypatch.setenv("EDGEWISE_OPENCL", OCLGRIND)
    # Oclgrind deletes an image as if it were a buffer.
    monkeypatch.setenv("ASAN_OPTIONS", "new_delete_type_mismatch=0", prepend=":")
    file = deploy(
        "neon\n    limit_opencl_kernel_time: 0",
        "gpu\n    limit_opencl_kernel_time: 1\n    cl_mem_type: image",
    )
    rows = edgewise.json("sweep", file, *HERE)["results"]
    assert [(row["recipe"], row["backend"], row["status"]) for row in rows] == [
        (recipe, "opencl", "ok") for recipe in ("fp32", "fp16")
    ]
    assert sorted(rows[0]["backend_flags"]) == ["--launch-limit=1", "--opencl-memory=images"]
    assert {row["backend"] for row in edgewise.json("sweep", file, *HERE, "--backend", "cpu")["results"]} == {
        "cpu"
    }


def test_the_last_form_with_several_models(edgewise):
    document = edgewise.json("sweep", REPOSITORY / "examples/mace-deployment.yml", "-o", "out", "--runs", 1)
    rows = [(row["model_name"], row["recipe"], row["device"], row["status"]) for row in document["results"]]
    assert rows == [
        (*pair, "local", "ok")
        for pair in (("classifier", "fp32"), ("classifier", "fp16"), ("features", "fp32"))
    ]
    assert all(model["recommended"] for model in document["models"])
    assert "No effect: target_abis: arm64 (no board of --device-yml has it)" in document["notes"]
    assert "cosine 0.9999," in (edgewise.folder / "out/logs/features.fp32.local.cpu.validate.log").read_text()


def test_quantize_needs_samples_and_takes_them_from_flags(edgewise, deploy, colours):
    file = deploy(
        "    output_nodes: [mixed]\n    input_shapes: 1,8,8,3\n    output_shapes:\n      - 1,8,8,3\n",
        "    quantize: 1\n",
    )
    (edgewise.folder / "input.bin").write_bytes(np.random.default_rng(0).random(192, np.float32).tobytes())
    assert "--calib" in edgewise.json("sweep", file, *HERE, status=2)["results"][1]["reason"]
    rows = edgewise.json("sweep", file, *HERE, "--data", colours, "--preprocess", "unit")["results"]
    assert [(row["recipe"], row["metrics"]["top1"]) for row in rows] == [("fp32", 0.8), ("int8", 0.8)]


def test_a_caffe_model_has_its_weights_named_and_checked(edgewise):
    text = 'input: "x" input_shape { dim: 1 dim: 2 dim: 4 dim: 5 }\n'
    text += layer("Convolution", "convolution_param { num_output: 3 kernel_size: 1 bias_term: false }")
    write(edgewise, text, {"it": [np.ones((3, 2, 1, 1), np.float32)]})
    weights = next(edgewise.folder.glob("*.caffemodel")).rename(edgewise.folder / "weights.bin")
    model = {
        "platform": "caffe",
        "model_file_path": next(edgewise.folder.glob("*.prototxt")).name,
        "weight_file_path": "weights.bin",
    }
    model["subgraphs"] = [
        {"input_tensors": "x", "input_shapes": "1,4,5,2", "output_tensors": "y", "output_shapes": "1,4,5,3"}
    ]
    for checksum, status in ((hashlib.sha256(weights.read_bytes()).hexdigest(), 0), (64 * "f", 2)):
        project = {"target_abis": ["host"], "models": {"net": model | {"weight_sha256_checksum": checksum}}}
        (edgewise.folder / "mace.yml").write_text(yaml.safe_dump(project))
        done = edgewise("sweep", "mace.yml", "--runs", 1, status=status)
    assert "weights.bin: it has the SHA-256" in done.stderr


def test_boards_are_chosen_by_abi_and_soc(edgewise, deploy):
    boards = {
        "nano": {
            "target_abis": ["arm64", "armhf"],
            "target_socs": "RK3399",
            "address": "nano",
            "password": "secret",
        },
        "pi": {"target_abis": ["armv7l"], "target_socs": "BCM2837", "address": "pi", "username": "pi"},
    }
    (edgewise.folder / "boards.yml").write_text(yaml.safe_dump({"devices": boards}))
    start = "[armeabi-v7a, arm64-v8a]\ntarget_socs: [sdm845]"
    assert "--device-yml" in edgewise.fails("sweep", deploy(start, "[arm64, armhf]"))
    assert devices(edgewise, "mace.yml", "--device_yml", "boards.yml") == ["nano-arm64", "nano-armhf", "pi"]
    file = deploy(start, "[armhf]\ntarget_socs: [BCM2837]")
    assert devices(edgewise, file, "--device-yml", "boards.yml") == ["pi"]
    text = edgewise("sweep", file, "--device-yml", "boards.yml", "--dry-run").stdout
    assert "No effect: password" in text and "secret" not in text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("neon", "noen", "line 15, column 14: unknown runtime 'noen'; did you mean 'neon'?"),
        ("arm64-v8a", "arm64-v8", "line 1, column 28: unknown ABI 'arm64-v8'; did you mean 'arm64-v8a'?"),
        ("1,8,8,3", "1,8,x,3", "line 12, column 19: '1,8,x,3' is not a shape"),
        ("1,8,8,3", "1,9,9,3", "the model takes the shape"),
        ("- 1,8,8,3", "- 1,1000", "does not fit the shape"),
        ("nodes: image", "nodes: picture", "the model has no input 'picture'"),
        ("input.bin", "model.onnx", "takes 768"),
    ],
)
def test_a_mistake_is_named(edgewise, deploy, old, new, words):
    error = edgewise.fails("sweep", deploy(old, new), *HERE)
    assert "mace.yml: line " in error and words in error


def test_what_we_lack_or_do_not_know_is_said(edgewise, deploy):
    notes = edgewise.json("sweep", deploy("runtime: neon", "runtime: apu\n    winogard: 2"), "--dry-run")[
        "notes"
    ]
    assert any("runtime: apu" in note and "runs on the CPU" in note for note in notes)
    assert "No effect: winogard (unknown, at line 16; did you mean winograd?)" in notes


@pytest.mark.parametrize(("quantize", "idle"), [(0, "cpu_quantize"), (1, "cpu")])
def test_a_quantized_model_has_a_threshold_of_its_own(edgewise, deploy, quantize, idle):
    keys = f"quantize: {quantize}\n    validation_threshold: {{cpu: 0.99, cpu_quantize: 0.9}}"
    notes = edgewise.json("sweep", deploy("dsp_mode: 0", keys), "--dry-run")["notes"]
    assert [note.split(" (")[0] for note in notes if "threshold" in note] == [
        f"No effect: validation_threshold: {idle}"
    ]
