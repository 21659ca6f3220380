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
    assert top1(document)["int8-max"] >= 0.43 and top1(document)["int8"] >= 0.44
    for row in document["results"]:
        onnx.checker.check_model(edgewise.folder / row["model"], full_check=True)


@pytest.mark.parametrize(
    ("model", "flags", "expected"),
    [
        (
            "models/mobilenet_v1_025_128_nhwc",
            "imagenet --preprocess inception",
            [0.454, 0.706, 0.4183, 0.6897],
        ),
        ("models/squeezenet1_1_fp16", "imagenet --preprocess caffe", [0.588, 0.814, 0.5500, 0.8025]),
        (
            "cifar10/resnet20",
            "cifar10/test_batch.bin --preprocess imagenet --resize 32",
            [0.915, 0.998, 0.9147, 0.9686],
        ),
        (
            "models/resnet8_cifar10_nhwc",
            "cifar10/test_batch.bin --preprocess raw",
            [0.881, 0.997, 0.8793, 0.9449],
        ),
        (
            "models/resnet8_cifar10_nhwc_qdq",
            "cifar10/test_batch.bin --preprocess raw",
            [0.877, 0.992, 0.8752, 0.9421],
        ),
    ],
)
def test_classifiers_score_as_with_the_reference_tools(edgewise, shared_data, model, flags, expected):
    data, *rest = flags.split()
    metrics = edgewise.json("eval", shared_data / f"{model}.onnx", "--data", shared_data / data, *rest)[
        "metrics"
    ]
    assert [metrics[key] for key in ("top1", "top5", "f1_macro", "ovr_ap")] == pytest.approx(
        expected, abs=0.0041
    )


@pytest.mark.parametrize(
    ("model", "decoder", "expected"),
    [
        ("yolox_nano", "yolox", [0.320338, 0.476458, 0.338398, 0.406245]),
        ("fastestdet", "fastestdet", [0.173905, 0.291750, 0.174815, 0.263954]),
    ],
)
def test_detectors_score_as_with_the_reference_tools(edgewise, shared_data, model, decoder, expected):
    command = (
        "eval",
        shared_data / f"models/{model}.onnx",
        "--data",
        shared_data / "coco",
        "--decoder",
        decoder,
    )
    metrics = edgewise.json(*command)["metrics"]
    assert [metrics[key] for key in ("ap", "ap50", "ap75", "ar100")] == pytest.approx(expected, abs=0.006)


def test_a_real_mistake_is_diagnosed(edgewise, shared_data):
    flags = ("--data", shared_data / "imagenet", "--preprocess", "caffe", "--limit", 100)
    document = edgewise.json("eval", shared_data / "models/mobilenet_v1_025_128_nhwc.onnx", *flags)
    assert document["diagnosis"]["remedy"]["preprocess_flags"] == ["--preprocess", "inception"]
    flags = ("--data", shared_data / "cifar10/test_batch.bin", "--preprocess", "imagenet", "--expect", 91)
    document = edgewise.json("eval", shared_data / "cifar10/resnet20.onnx", *flags, status=1)
    assert document["diagnosis"]["remedy"]["causes"] == ["the resizing"]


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
