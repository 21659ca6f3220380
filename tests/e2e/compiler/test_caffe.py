"""Caffe's layers against NumPy, on files written here, and a trained model against its ONNX export."""

import numpy as np
import pytest
from caffe_files import DENSE, INPUT, LAYERS, RANDOM, B, C, D, X, caffemodel, layer, write
from harness import assert_close, reference


@pytest.mark.parametrize(("kind", "rest", "blobs", "expected"), LAYERS, ids=[row[0] for row in LAYERS])
def test_a_layer(edgewise, kind, rest, blobs, expected):
    (actual,) = edgewise.run(write(edgewise, INPUT + layer(kind, rest), {"it": blobs}), [X])
    assert_close(actual, expected.astype(np.float32))


def test_layers_with_several_bottoms_or_tops(edgewise):
    layers = [
        layer("Slice", "slice_param { slice_point: 1 slice_point: 2 }", "x", "p q r"),
        layer("Slice", "", "r", "s t"),
        layer("Split", "", "s", "s1 s2"),
        layer("Eltwise", "eltwise_param { coeff: [2, -1] }", "p q", "a"),
        layer("Eltwise", "eltwise_param { operation: PROD }", "p q s1", "b"),
        layer("Eltwise", "eltwise_param { operation: MAX }", "s2 t", "c"),
        layer("Concat", "concat_param { axis: -1 }", "a b c", "joined"),
        layer("Pooling", "pooling_param { kernel_size: 3 }", "x", "small"),
        layer("Crop", "crop_param { offset: [1, 2] }", "x small", "cropped"),
        layer("Pooling", "pooling_param { global_pooling: true }", "x", "peaks"),
        layer("Flatten", "", "peaks", "gate"),
        layer("Scale", "scale_param { axis: 0 }", "x gate", "gated"),
    ]
    cropped, gated, joined = edgewise.run(write(edgewise, INPUT + "".join(layers)), [X])
    p, q, s, t = np.split(X, 4, 1)
    assert_close(joined, np.concatenate([2 * p - q, p * q * s, np.maximum(s, t)], -1))
    assert_close(cropped, X[:, :, 1:5, 2:7])
    assert_close(gated, X * X.max((2, 3), keepdims=True))


def test_weights_are_named_after_their_layers(edgewise):
    layers = [
        layer("BatchNorm", "", "x", "x", "norm"),
        layer("Scale", "scale_param { bias_term: true }", "x", "x", "gain"),
        layer("PReLU", "", "x", "fc.bias", "relu"),
        layer("InnerProduct", "inner_product_param { num_output: 6 }", "fc.bias", "y", "fc"),
    ]
    weights = {"norm": [C, D**2, np.float32([1])], "gain": [C, D], "relu": [C], "fc": [DENSE, B]}
    (report,) = edgewise.json("inspect", write(edgewise, INPUT + "".join(layers), weights))["models"]
    *names, displaced = (weight["name"] for weight in report["weights"])
    assert names == [
        "norm.scale",
        "norm.bias",
        "norm.mean",
        "norm.variance",
        "gain.scale",
        "gain.bias",
        "relu.slope",
        "fc.weight",
    ]
    assert displaced.startswith("fc#") and displaced.endswith(".bias")


def test_layers_work_in_place_and_training_ones_are_left_out(edgewise):
    layers = [
        layer("Power", "power_param { scale: 5 }", "x", "x"),
        layer("Power", "power_param { shift: 1 }", "x", "y"),
        layer("AbsVal", "exclude { phase: TEST }", "y", "y"),
        layer("ReLU6", "include { phase: TEST }", "y", "y"),
        layer(
            "SoftmaxWithLoss", "include { phase: TRAIN } loss_param { normalize: true }", "y label", "loss"
        ),
        layer("TanH", "", "y", "z"),
    ]
    model = write(edgewise, INPUT + "".join(layers))
    assert_close(edgewise.run(model, [X])[0], np.tanh(np.clip(5 * X + 1, 0, 6)))
    assert_close(edgewise.run(model, [X], "--outputs", "y")[0], np.clip(5 * X + 1, 0, 6))
    assert edgewise.json("compile", model, "-o", "plan.ewp")["inputs"][0]["shape"] == [1, 4, 6, 7]


@pytest.mark.parametrize(
    "sizes", ["input_dim: 1 input_dim: 4 input_dim: 6 input_dim: 7", "input_shape: < dim: [1, 4, 6, 7] >"]
)
def test_the_old_format(edgewise, sizes):
    prototxt = f"""\ufeffname: 'Old' "Net"  # as Notepad saves it: café\r
        input: "x"; {sizes}\r
        layers {{ name: "f\\303\\251" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 blobs_lr: 2\r
                 inner_product_param: {{ num_output: 6 }} }}\r
        layers {{ name: "relu" type: RELU bottom: "y" top: "y" }}"""
    write(edgewise, prototxt, {"fé": [DENSE, B]}, old=True)
    assert_close(edgewise.run("net.caffemodel", [X])[0], np.maximum(X.reshape(2, -1) @ DENSE.T + B, 0))


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (layer("PriorBox", "prior_box_param { min_size: 3 }") + layer("Python"), 3, "PriorBox, Python"),
        (layer("Dropout", "dropout_param { scale_train: false }"), 3, "line 2: 'scale_train: false'"),
        (layer("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 2 }"), 3, "STOCHASTIC"),
        (layer("BatchNorm", "batch_norm_param { use_global_stats: false }"), 3, "statistics"),
        (layer("Pooling", "pooling_param { kernel_size: 2.5 }"), 2, "'kernel_size' must be a whole"),
        (layer("Pooling", "pooling_param { kernel_size: 2 stride: 0 }"), 2, "stride of 0"),
        (layer("ELU", "elu_param { alpha: 1 alpha: 2 }"), 2, "twice"),
        (layer("ELU", "elu_param { alpha: 0,5 }"), 2, "line 2"),
        (layer("ReLU", 'top: "unclosed\n'), 2, "line 2: String literals cannot cross"),
        (layer("PReLU"), 2, "belong together"),
        (layer("ReLU", bottoms="nothing"), 2, "'nothing'"),
        (layer("ReLU")[:-3], 2, "never closed"),
        pytest.param("a {" * 10_000, 2, "nest", id="deep"),
    ],
)
def test_a_refusal_names_its_cause(edgewise, text, status, words):
    assert words in edgewise.fails("compile", write(edgewise, INPUT + text), "-o", "plan.ewp", status=status)


def test_numbers_and_encodings_follow_protobuf(edgewise):
    model = write(edgewise, "")
    text = INPUT + layer("Power", "power_param { scale: -2.f shift: 1e1 }", "x", "y")
    text += layer("Slice", "slice_param { axis: -0x1 slice_point: 03 }", "y", "p q")
    (edgewise.folder / model).write_text(text, encoding="utf-16")
    assert_close(edgewise.run(model, [X])[0], (10 - 2 * X)[..., :3])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_prototxt_pasted_from_a_page(edgewise, newline):
    def pasted(rest):
        text = f"```protobuf\n{INPUT}\u200b{layer('ReLU', rest)}```\n"
        return write(edgewise, text.replace(" ", "\u00a0").replace("\n", newline))

    assert_close(edgewise.run(pasted(""), [X])[0], np.maximum(X, 0))
    assert "line 3: 'odd: 1'" in edgewise.fails("inspect", pasted("odd: 1"), status=3)


def test_a_truncated_caffemodel_is_refused(edgewise):
    model = write(edgewise, INPUT + layer("PReLU"))
    (edgewise.folder / "net.caffemodel").write_bytes(caffemodel({"it": [C]})[:-3])
    assert "truncated" in edgewise.fails("compile", model, "-o", "plan.ewp")


def test_the_other_file_is_found_and_never_overwritten(edgewise):
    arguments = ["compile", write(edgewise, INPUT + layer("PReLU"), {"it": [C]}), "-o"]
    weights = (edgewise.folder / "net.caffemodel").rename(edgewise.folder / "iter_9.caffemodel")
    edgewise(*arguments, "plan.ewp")
    assert weights.name in edgewise.fails(*arguments, weights.name)
    other = edgewise.folder / "iter_8.caffemodel"
    other.touch()
    assert "iter_8.caffemodel, iter_9.caffemodel" in edgewise.fails(*arguments, "plan.ewp")
    weights.unlink()
    other.unlink()
    assert "no .caffemodel" in edgewise.fails(*arguments, "plan.ewp")


def test_a_trained_model_matches_its_onnx_export(edgewise, shared_data):
    image = RANDOM.uniform(-1, 1, (1, 3, 240, 320)).astype(np.float32)
    scores, boxes = reference(shared_data / "models/ultraface_slim_320.onnx", [image])
    model = shared_data / "models/caffe/slim-320.prototxt"
    edgewise("quantize", model, "--recipe", "fp32", "-o", "written.onnx")
    for outputs in edgewise.run(model, [image]), reference(edgewise.folder / "written.onnx", [image]):
        assert_close(outputs[0], boxes)
        assert_close(outputs[1], scores)
