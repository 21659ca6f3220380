"""Other people's float models, from many exporters, against ONNX Runtime on seeded inputs."""

import numpy as np
import pytest
from harness import assert_close, reference

pytestmark = pytest.mark.slow

# For each input, its shape and the range of its values, or else the array itself.
MODELS = {
    "cifar10/resnet20": [((1, 3, 32, 32), -2, 2)],
    "models/basic_pitch": [((1, 43844, 1), -1, 1)],
    "models/fastestdet": [((1, 3, 352, 352), 0, 1)],
    "models/mnist_cntk": [((1, 1, 28, 28), 0, 1)],
    "models/mobilenet_v1_025_128_nhwc": [((1, 128, 128, 3), -1, 1)],
    "models/ppocr_direction": [((1, 3, 48, 192), -1, 1)],
    "models/resnet8_cifar10_nhwc": [((1, 32, 32, 3), 0, 255)],
    "models/silero_vad_16k": [((2, 576), -1, 1), ((2, 2, 128), -1, 1), np.array(16000)],
    "models/squeezenet1_1_fp16": [((1, 3, 224, 224), -120, 130)],
    "models/superres_x3": [((1, 1, 224, 224), 0, 1)],
    "models/ultraface_slim_320": [((1, 3, 240, 320), -1, 1)],
    "models/yolov5n_fp16": [((1, 3, 640, 640), 0, 1)],
    "models/yolox_nano": [((1, 3, 416, 416), 0, 255)],
}


@pytest.mark.parametrize("name", MODELS)
def test_float_model(edgewise, shared_data, name):
    model, is_half = shared_data / f"{name}.onnx", name.endswith("fp16")
    random = np.random.default_rng(0)
    inputs = [
        random.uniform(*spec[1:], spec[0]).astype(np.float16 if is_half else np.float32)
        if isinstance(spec, tuple)
        else spec
        for spec in MODELS[name]
    ]
    for ours, theirs in zip(edgewise.run(model, inputs), reference(model, inputs), strict=True):
        assert_close(ours, theirs, 1e-2 if is_half else 1e-4)


def test_no_float_model_is_left_out(shared_data):
    names = {str(path.relative_to(shared_data).with_suffix("")) for path in shared_data.rglob("*.onnx")}
    others = ("_qdq", "_qoperator", "_custom_ops", "_postprocessed")
    assert {name for name in names if not any(word in name for word in others)} == set(MODELS)


def test_custom_operators_are_refused_by_name(edgewise, shared_data):
    error = edgewise.fails(
        "compile", shared_data / "models/superres_x3_custom_ops.onnx", "-o", "x.ewp", status=3
    )
    assert "com.microsoft.extensions.DecodeImage" in error and "com.microsoft.extensions.EncodeImage" in error
