"""What `int8` and `fp16` do for models that plain quantization ruins."""

import numpy as np
import pytest
from harness import port, reference
from quantizing import Network, constants, feeding, quantize, sqnr, steps_of


def activated(net, x, activation):
    if activation == "Silu":
        return net.add("Mul", x, net.add("Sigmoid", x))
    return net.add(activation, x)


def inverted_bottlenecks(activation, spread=300):
    """Two blocks with squeeze-and-excite, whose depthwise layers see channels of very different sizes."""
    net = Network()
    x = net.conv("x", 3, 16, 3)
    for block in range(2):
        gains = spread ** -net.random.random((48, 1, 1, 1))
        y = activated(net, net.conv(x, 16, 48, gains=4 * gains), activation)
        y = net.conv(y, 48, 48, 3, group=48, gains=1 / gains, name=f"depthwise{block}")
        y = activated(net, y, activation)
        squeezed = net.add("Relu", net.conv(net.add("GlobalAveragePool", y), 48, 12))
        y = net.add("Mul", y, net.add("Sigmoid", net.conv(squeezed, 12, 48)))
        x = net.add("Add", net.conv(y, 48, 16), x)
    net.conv(x, 16, 8)
    return net.model([port("x", [1, 3, 12, 12])], [1, 8, 12, 12])


def save_samples(edgewise, samples):
    """Calibrates on all but the last, and gives that."""
    np.save(edgewise.folder / "samples.npy", np.float32(samples[:-1]))
    return [np.float32(samples[-1:])]


@pytest.fixture
def image(edgewise):
    return save_samples(edgewise, np.random.default_rng(1).standard_normal((65, 3, 12, 12)))


@pytest.mark.parametrize("activation", ["Silu", "HardSwish", "Gelu", "LeakyRelu", "Elu", "Tanh"])
def test_depthwise_layers_get_a_scale_for_each_channel_at_no_cost(edgewise, image, activation):
    model = inverted_bottlenecks(activation)
    (expected,) = reference(model, image)
    plain = sqnr(reference(quantize(edgewise, model, "int8-mse-asym")[1], image)[0], expected)
    document, variant = quantize(edgewise, model, "int8")
    (theirs,), (ours,) = reference(variant, image), edgewise.run("variant.onnx", image)
    assert sqnr(theirs, expected) > max(plain + 8, 22) and sqnr(ours, theirs) > 28
    assert document["quantized"]["integer_macs"] == 1
    assert not {"Unary", "Lookup", "QuantizedAdd"} & {
        step["op"] for step in steps_of(edgewise, "variant.onnx")
    }
    assert edgewise.run("variant.onnx", image, "--isa", "scalar")[0].tobytes() == ours.tobytes()


@pytest.mark.parametrize("target", ["onnxruntime", "tensorrt", "qnn"])
def test_per_tensor_targets_get_the_best_that_their_rules_allow(edgewise, image, target):
    model = inverted_bottlenecks("Silu")
    (expected,) = reference(model, image)
    plain, best = (
        quantize(edgewise, model, recipe, "--target", target)[1] for recipe in ("int8-max", "int8")
    )
    assert sqnr(reference(best, image)[0], expected) > max(sqnr(reference(plain, image)[0], expected) + 8, 17)
    pairs = [node for node in best.graph.node if node.op_type == "QuantizeLinear"]
    assert all(constants(best)[node.input[1]].size == 1 for node in pairs)
    types = {constants(best)[node.input[2]].dtype.name for node in pairs}
    assert ("uint16" in types) == (target == "qnn")
    assert target != "qnn" or feeding(best, "depthwise0", 0).op_type == "DequantizeLinear"


def log_spectrogram_classifier():
    net = Network()
    angles = 2 * np.pi * np.outer(np.arange(32), np.arange(64)) / 64
    parts = [
        net.add("Conv", "sound", net.constant((wave(angles) * np.hanning(64))[:, None]), strides=[32])
        for wave in (np.cos, np.sin)
    ]
    power = net.add("Add", *(net.add("Mul", part, part) for part in parts))
    x = net.add("Log", net.add("Add", power, net.constant(1e-12)))
    x = net.add("Div", net.add("Add", x, net.constant(12.0)), net.constant(5.0))
    x = net.add("Relu", net.add("Conv", x, net.normal(0.1, 64, 32, 3), name="hidden"))
    net.add("Conv", x, net.normal(0.1, 16, 64, 3), name="head")
    return net.model([port("sound", [1, 1, 1024])], [1, 16, 27])


@pytest.mark.parametrize(
    ("recipe", "tone", "least", "unchecked"), [("int8", 300, 28, "int8-mse-asym"), ("fp16", 0, 35, "fp16")]
)
def test_a_spectrogram_before_a_log_stays_in_float32(edgewise, recipe, tone, least, unchecked):
    random = np.random.default_rng(0)
    loudness = 10 ** np.append(random.uniform(-5, -1, 48), -5)[:, None, None]
    # Beside a tone, the other bands are too quiet for 8 bits at any scale.
    tones = np.sin(2 * np.pi * random.integers(2, 30, (49, 1, 1)) * np.arange(1024) / 64)
    quiet = save_samples(edgewise, (tone * tones + random.standard_normal((49, 1, 1024))) * loudness)
    model = log_spectrogram_classifier()
    (expected,) = reference(model, quiet)
    document, variant = quantize(edgewise, model, recipe)
    assert any("spoil" in note for note in document["notes"]) and document["quantized"]["weights"] > 0.6
    assert sqnr(edgewise.run("variant.onnx", quiet)[0], expected) > least and document["validation"]["passed"]

    edgewise("quantize", "model.onnx", "--calib", "samples.npy", "--save-calib", "saved.ewc")
    assert quantize(edgewise, model, recipe, calib=("--calib", "saved.ewc"))[1] == variant
    if recipe == "fp16":
        other = quantize(edgewise, model, recipe, "--keep-float", "head", calib=("--calib", "saved.ewc"))[0]
        assert any("spoil" in note for note in other["notes"])
    calib = () if recipe == "fp16" else ("--calib", "samples.npy")
    assert quantize(edgewise, model, unchecked, calib=calib)[1] != variant


@pytest.mark.parametrize("target", ["onnxruntime", "tensorrt", "qnn"])
def test_a_spectrogram_stays_in_float_on_per_tensor_targets(edgewise, target):
    random = np.random.default_rng(0)
    tones = np.sin(2 * np.pi * random.integers(2, 30, (49, 1, 1)) * np.arange(1024) / 64)
    sound = save_samples(edgewise, tones + 1e-4 * random.standard_normal((49, 1, 1024)))
    model = log_spectrogram_classifier()
    document, variant = quantize(edgewise, model, "int8", "--target", target)
    assert sqnr(reference(variant, sound)[0], reference(model, sound)[0]) > 25
    assert document["quantized"]["weights"] > 0.6


def test_fp16_keeps_probabilities_that_underflow_before_a_log(edgewise):
    net = Network()
    scores = net.add("Mul", net.dense(net.add("Relu", net.dense("x", 32, 32)), 32, 40), net.constant(15.0))
    net.add("Log", net.add("Add", net.add("Softmax", scores), net.constant(1e-20)))
    model = net.model([port("x", [1, 32])], [1, 40])
    row = save_samples(edgewise, net.random.standard_normal((33, 32)))
    assert quantize(edgewise, model, "fp16")[0]["validation"]["passed"]
    assert sqnr(edgewise.run("variant.onnx", row)[0], reference(model, row)[0]) > 40


@pytest.mark.parametrize("target", ["cpu", "qnn"])
def test_a_models_own_input_scaling_stays_in_float(edgewise, target):
    """The features' units differ by orders of magnitude, and the first layer's weights make up for it."""
    net, units = Network(), 10.0 ** np.linspace(-2, 4, 16)
    x = net.add("Div", net.add("Sub", "x", net.constant(50 * units)), net.constant(units))
    net.dense(net.add("Relu", net.dense(net.add("Relu", net.dense(x, 16, 64)), 64, 64)), 64, 32)
    model = net.model([port("x", ["N", 16])], ["N", 32])
    row = save_samples(edgewise, (net.random.standard_normal((201, 16)) + 50) * units)
    document, variant = quantize(edgewise, model, "int8", "--target", target)
    assert sqnr(reference(variant, row)[0], reference(model, row)[0]) > 25
    assert document["quantized"]["integer_macs"] > 0.8


def test_fp16_keeps_coordinates_exact(edgewise, image):
    net = Network()
    offsets = net.add("Sigmoid", net.conv("x", 3, 2))
    net.add("Add", offsets, net.constant(np.arange(288.0).reshape(2, 12, 12) * 8))
    model = net.model([port("x", [1, 3, 12, 12])], [1, 2, 12, 12])
    document, variant = quantize(edgewise, model, "fp16", calib=())
    assert np.abs(reference(variant, image)[0] - reference(model, image)[0]).max() < 0.01
    assert document["quantized"]["macs"] == 1


@pytest.mark.parametrize("flags", [("int8",), ("int8-entropy",), ("fp16",), ("int8", "--target", "qnn")])
def test_a_mask_of_minus_infinity_is_a_valid_sample(edgewise, flags):
    net = Network()
    scores = net.add("MatMul", net.dense("x", 8, 8), net.add("Transpose", "x", perm=[0, 2, 1]))
    net.dense(net.add("MatMul", net.add("Softmax", net.add("Add", scores, "mask")), "x"), 8, 8)
    model = net.model([port("x", [1, 6, 8]), port("mask", [1, 1, 6])], [1, 6, 8])
    x = net.random.standard_normal((33, 6, 8), np.float32) / 2
    mask = np.float32(np.where(np.arange(6) < net.random.integers(2, 6, (33, 1, 1)), 0, -np.inf))
    np.savez(edgewise.folder / "samples.npz", x=x[1:], mask=mask[1:])
    quantize(edgewise, model, *flags, calib=("--calib", "samples.npz"))
    unseen = [x[:1], mask[:1]]
    assert sqnr(edgewise.run("variant.onnx", unseen)[0], reference(model, unseen)[0]) > 25
