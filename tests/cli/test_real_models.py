"""Trained models on real data. The figures are ONNX Runtime's, with Pillow's preprocessing."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import REPOSITORY, reference

pytestmark = pytest.mark.slow


def top1(document):
    return {row["recipe"]: row["metrics"]["top1"] for row in document["results"] if row["status"] == "ok"}


def test_resnet20_on_cifar(edgewise, shared_data):
    cifar = shared_data / "cifar10"
    data = ("--data", cifar / "test_batch.bin", "--calib", cifar / "calib_batch.bin")
    document = edgewise.json(
        "sweep", cifar / "resnet20.onnx", *data, "--preprocess", "imagenet", "--resize", 32
    )
    assert top1(document)["fp32"] == 0.915
    assert top1(document)["fp16"] >= 0.913 and top1(document)["int8-max"] >= 0.910
    assert document["calibration"]["overlap"] == 0

    # Each variant is standard ONNX, and means the same to another engine.
    records = np.fromfile(cifar / "test_batch.bin", np.uint8).reshape(-1, 3073)
    mean, deviation = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)
    images = (records[:50, 1:].reshape(-1, 1, 3, 32, 32) / np.float32(255) - mean) / deviation
    answers = {}
    for row in document["results"]:
        model = edgewise.folder / row["model"]
        onnx.checker.check_model(model, full_check=True)
        answers[row["recipe"]] = np.array([reference(model, [image])[0].argmax() for image in images])
        assert (answers[row["recipe"]] != answers["fp32"]).sum() <= 2


def test_mobilenet_v1_on_imagenet(edgewise, shared_data):
    model = shared_data / "models/mobilenet_v1_025_128_nhwc.onnx"
    document = edgewise.json("sweep", model, "--data", shared_data / "imagenet", "--preprocess", "inception")
    assert top1(document)["fp32"] == pytest.approx(0.454, abs=0.0041)
    assert top1(document)["int8-max"] >= 0.43
    for row in document["results"]:
        onnx.checker.check_model(edgewise.folder / row["model"], full_check=True)


@pytest.mark.parametrize(
    ("name", "expected"), [("resnet8_cifar10_nhwc", 0.881), ("resnet8_cifar10_nhwc_qdq", 0.877)]
)
def test_resnet8_on_cifar(edgewise, shared_data, name, expected):
    data = shared_data / "cifar10/test_batch.bin"
    document = edgewise.json(
        "sweep", shared_data / f"models/{name}.onnx", "--data", data, "--preprocess", "raw"
    )
    assert top1(document)["fp32"] == pytest.approx(expected, abs=0.0041)


def test_the_demo_model_on_fashion_mnist(edgewise):
    fashion = Path("/usr/share/datasets/fashion-mnist")
    if not fashion.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    (model,) = (REPOSITORY / "demo").glob("*.onnx")
    assert model.stat().st_size < 400_000
    data = (
        "--data",
        fashion / "t10k-images-idx3-ubyte.gz",
        "--calib",
        fashion / "train-images-idx3-ubyte.gz",
    )
    document = edgewise.json("sweep", model, *data, "--preprocess", "unit")
    assert [row["samples"] for row in document["results"]] == [10_000] * len(document["results"])
    assert min(top1(document).values()) >= 0.9
