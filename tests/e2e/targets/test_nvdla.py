"""The nvdla back end: its export against two readers of Caffe, and its driver against stand-ins."""

import json
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from harness import REPOSITORY, assert_close, make_model, port, reference, snapshot
from onnx import helper, numpy_helper
from PIL import Image
from vendors import StandIn, residual_classifier, rows_of, worst_sqnr

ON_IT = ("--backend", "nvdla")
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def chain(shape, *layers):
    """A layer is an operator, its weights' shapes and its attributes. "skip" is its input's input."""
    random, nodes, weights, names = np.random.default_rng(0), [], {}, ["x"]
    for index, (op, shapes, attributes) in enumerate(layers):
        inputs = [names[-1]]
        for one in shapes:
            inputs.append(names[-2] if one == "skip" else f"w{len(weights)}")
            if one != "skip":
                weights[inputs[-1]] = np.float32(
                    one if np.isscalar(one) else random.normal(0, np.prod(one[1:]) ** -0.5, one)
                )
        nodes.append(helper.make_node(op, inputs, [f"t{index}"], f"layer {index}", **attributes))
        names.append(f"t{index}")
    return make_model(nodes, [port("x", shape)], [port(names[-1], None)], weights)


def conv(outputs, inputs, size=3, **attributes):
    return "Conv", [(outputs, inputs, size, size), (outputs,)], attributes


RELU, FLATTEN = ("Relu", [], {}), ("Flatten", [], {})
COLOUR = [1, 3, 12, 10]
NETWORKS = {
    "padded first": chain(
        COLOUR,
        conv(4, 3, pads=[1] * 4),
        RELU,
        conv(4, 4, 1),
        ("Add", ["skip"], {}),
        RELU,
        FLATTEN,
        ("Gemm", [(5, 480)], {"transB": 1}),
    ),
    "folded": chain(
        COLOUR,
        conv(16, 3, strides=[2, 1]),
        conv(16, 1, group=16, dilations=[2, 2], pads=[2] * 4),
        ("Tanh", [], {}),
        ("Concat", ["skip"], {"axis": 1}),
        ("GlobalAveragePool", [], {}),
    ),
    "pooling": chain(
        COLOUR,
        ("MaxPool", [], {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("Mul", [(3, 1, 1)], {}),
        ("Sigmoid", [], {}),
        ("AveragePool", [], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "count_include_pad": 1}),
        ("Mul", [2], {}),
    ),
    "deconvolution": chain(COLOUR, conv(4, 3), ("ConvTranspose", [(4, 2, 2, 2)], {"strides": [2, 2]})),
    "channels last": chain(
        [1, 8, 10, 3], ("Transpose", [], {"perm": [0, 3, 1, 2]}), conv(4, 3), ("GlobalMaxPool", [], {})
    ),
    "rounded down": chain(
        COLOUR, conv(4, 3), ("MaxPool", [], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4})
    ),
}


@pytest.mark.parametrize("is_bgr", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_export_reads_back_as_the_model_with_its_normalisation(edgewise, name, is_bgr):
    model = NETWORKS[name]
    shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
    is_last = name == "channels last"
    pixels = np.float32(
        np.random.default_rng(1).integers(0, 256, (*(shape[1:3] if is_last else shape[2:]), 3))
    )
    normalised = ((pixels / 255 - MEAN) / DEVIATION)[..., :: -1 if is_bgr else 1]
    expected = reference(model, [normalised[None] if is_last else normalised.transpose(2, 0, 1)[None]])[0]

    edgewise(
        "compile",
        edgewise.save(model),
        *ON_IT,
        "--preprocess",
        "imagenet",
        *["--bgr"] * is_bgr,
        "-o",
        "net.prototxt",
    )
    text = (edgewise.folder / "net.prototxt").read_text()
    assert ('"normalize"' in text) == (name in ("padded first", "pooling"))
    given = np.ascontiguousarray(pixels[..., ::-1].transpose(2, 0, 1)[None])
    assert_close(edgewise.run("net.prototxt", [given])[0].reshape(expected.shape), expected)

    network = cv2.dnn.readNetFromCaffe(
        *(str(edgewise.folder / f"net.{end}") for end in ("prototxt", "caffemodel"))
    )
    network.setInput(given)
    assert_close(network.forward().reshape(expected.shape), expected)


def pool(op, size, **attributes):
    return op, [], {"kernel_shape": [size, size], **attributes}


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([conv(4, 3, strides=[9, 1])], "its stride is 9, and NVDLA's is 8 at most"),
        ([conv(4, 3, 33, pads=[16] * 4)], "its window is 33"),
        ([conv(4, 3, dilations=[1, 2])], "would swap them"),
        ([pool("MaxPool", 1, strides=[2, 2])], "would be empty"),
        ([conv(3, 3, 1), ("Concat", ["skip"], {"axis": 1})], "a multiple of 16"),
        ([FLATTEN, ("Gemm", [(360, 2)], {}), ("Softmax", [], {}), ("Tanh", [], {})], "only be the last"),
        ([conv(4, 3, pads=[3] * 4)], "its padding is 3"),
        ([conv(4, 3, pads=[0, 0, 1, 1])], "differs between the two sides"),
        ([pool("MaxPool", 9)], "its window is 9"),
        ([("GlobalAveragePool", [], {})], "its window is 12"),
        ([pool("MaxPool", 2, dilations=[2, 2])], "its dilation is 2"),
        ([pool("AveragePool", 3, pads=[1] * 4)], "leaves out the padding"),
        ([conv(4, 3), ("LeakyRelu", [], {})], "NVDLA has no LeakyRelu"),
        ([conv(4, 3), ("Clip", [0, 6], {})], "only a plain ReLU"),
        ([conv(3, 3, 1), ("Max", ["skip"], {})], "NVDLA has no Max"),
        ([conv(3, 3, 1), ("Concat", ["skip"], {"axis": 2})], "no Concat of this kind"),
        ([("ConvTranspose", [(3, 2, 3, 3)], {"pads": [1] * 4})], "its padding is 1"),
        ([("Add", [(12, 10)], {})], "a value for each channel"),
        ([FLATTEN, ("Softmax", [], {})], "no Softmax of this kind"),
        ([conv(200, 3, 1), FLATTEN, ("Gemm", [(2, 24000)], {"transB": 1})], "24000 inputs"),
    ],
)
def test_what_its_compiler_would_take_and_get_wrong_is_refused(edgewise, layers, words):
    error = edgewise.fails(
        "compile",
        edgewise.save(chain(COLOUR, *layers)),
        *ON_IT,
        "--preprocess",
        "unit",
        "-o",
        "net.prototxt",
        status=3,
    )
    assert words in error and "node 'layer " in error


def test_the_table_has_the_variants_scale_for_every_layer(edgewise, colours):
    def export(model, *flags, status=0):
        edgewise(
            "quantize",
            edgewise.save(model),
            "--calib",
            colours,
            "--preprocess",
            "imagenet",
            "--resize",
            8,
            "-o",
            "int8.onnx",
            *flags,
        )
        return edgewise(
            "compile", "int8.onnx", *ON_IT, "--preprocess", "imagenet", "-o", "net.prototxt", status=status
        ).stderr

    for_it = ("--recipe", "int8-max", "--target", "nvdla")
    export(residual_classifier(), *for_it)
    table = {
        name: entry["scale"]
        for name, entry in json.loads((edgewise.folder / "net.calib.json").read_text()).items()
    }
    assert list(table) == re.findall(r'name: "(.*)"', (edgewise.folder / "net.prototxt").read_text())
    pixels = np.stack([Image.open(file) for file in sorted(colours.glob("*.png"))])
    assert table["data"] == pytest.approx(255 / 127)
    assert (
        table["convolution1"] == table["relu1"] == table["convolution2"]
        and table["eltwise1"] == table["pooling1"]
    )
    assert table["normalize"] == pytest.approx(
        np.abs((pixels / 255 - MEAN) / DEVIATION).max() / 127, rel=0.02
    )

    assert "--target nvdla" in export(residual_classifier(), "--recipe", "int8-max-asym", status=3)
    assert "in one precision" in export(residual_classifier(), *for_it, "--keep-float", "head", status=3)
    sigmoid = chain([1, 3, 8, 8], conv(4, 3), ("Sigmoid", [], {}), conv(4, 4))
    assert "Sigmoid only in float16" in export(sigmoid, *for_it, status=3)


def test_its_files_replace_none_of_the_users(edgewise):
    flags = (*ON_IT, "--preprocess", "raw")
    edgewise("compile", edgewise.save(residual_classifier()), *flags, "-o", "net.prototxt")
    before = snapshot(edgewise.folder)
    compiler = StandIn.install("nvdla_compiler", edgewise.folder / "compiler")
    edgewise("compile", "net.prototxt", *flags, "--nvdla-compiler", compiler.path, "-o", "net.nvdla")
    assert before.items() < snapshot(edgewise.folder).items()


@pytest.mark.slow
def test_int8_keeps_to_the_layers_that_can_change_a_scale(edgewise, colours, cache):
    """Each branch has quite another range than its twin, and a mean has a far smaller one than its input."""
    layers = [
        conv(32, 3),
        RELU,
        conv(32, 32, 1),
        ("Add", ["skip"], {}),
        conv(32, 32, 1),
        ("Concat", ["skip"], {"axis": 1}),
    ]
    model = chain(
        [1, 3, 8, 8],
        *layers,
        ("GlobalAveragePool", [], {}),
        FLATTEN,
        ("Gemm", [(64, 64)], {}),
        ("Add", ["skip"], {}),
        ("Softmax", [], {}),
    )
    for tensor in model.graph.initializer[2:6]:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(0.3), tensor.name))
    edgewise(
        "quantize",
        edgewise.save(model),
        "--recipe",
        "int8-max",
        "--target",
        "nvdla",
        "--calib",
        colours,
        "--preprocess",
        "unit",
        "-o",
        "int8.onnx",
    )
    flags = (*ON_IT, "--nvdla-compiler", StandIn.install("nvdla_compiler", edgewise.folder / "compiler").path)
    flags += ("--nvdla-runtime", StandIn.install("nvdla_runtime", edgewise.folder / "runtime").path)
    flags += (
        "--against",
        "model.onnx",
        "--data",
        colours,
        "--preprocess",
        "unit",
        "--samples",
        2,
        "--min-sqnr",
        32,
    )
    assert "Softmax is left to the application" in edgewise("validate", "int8.onnx", *flags).stdout


def test_a_model_that_it_cannot_take_fails_no_sweep_that_has_other_results(edgewise, colours):
    edgewise.save(
        chain([1, 3, 8, 8], conv(3, 3), ("LeakyRelu", [], {}), ("GlobalAveragePool", [], {}), FLATTEN)
    )
    sweep = (
        "sweep",
        "model.onnx",
        "--data",
        colours,
        "--preprocess",
        "unit",
        "--recipes",
        "fp32",
        "--runs",
        1,
        "--no-diagnosis",
        "--expect",
        0,
    )
    sweep += ("--nvdla-runtime", StandIn.install("nvdla_runtime", edgewise.folder / "runtime").path)
    _, theirs = edgewise.json(*sweep, "--backend", "cpu,nvdla", "--report", "junit.xml")["results"]
    assert theirs["unsupported"] and 'failures="0"' in (edgewise.folder / "junit.xml").read_text()
    assert "fp32 on nvdla, failed" in edgewise(*sweep, *ON_IT, status=3).stderr


def test_gray_images_go_without_loss(edgewise, cache):
    flags = (*ON_IT, "--nvdla-compiler", StandIn.install("nvdla_compiler", edgewise.folder / "compiler").path)
    flags += ("--nvdla-runtime", StandIn.install("nvdla_runtime", edgewise.folder / "runtime").path)
    model, pixels = (
        chain([1, 1, 6, 5], conv(2, 1)),
        np.float32(np.random.default_rng(0).integers(0, 256, (1, 1, 6, 5))),
    )
    assert_close(edgewise.run(model, [pixels], *flags)[0], reference(model, [pixels])[0], 1e-3)
    assert "takes only images" in edgewise.fails("validate", "model.onnx", *flags)
    assert "nv_small has only int8" in edgewise.fails(
        "bench", "model.onnx", *flags, "--nvdla-config", "nv_small", status=3
    )
    assert "unknown value 'opendla-small'" in edgewise.fails(
        "bench", "model.onnx", *flags, "--nvdla-config", "opendla-small"
    )


@pytest.mark.rigs
def test_a_sweep_scores_loadables_on_a_board(edgewise, lab, colours):
    board = lab.openssh()
    StandIn.install("nvdla_compiler", lab.folder / "bin/nvdla_compiler")
    runtime = StandIn.install("nvdla_runtime", board.root / "nvdla_runtime")
    sweep = (
        "sweep",
        edgewise.save(residual_classifier()),
        "--data",
        colours,
        "--preprocess",
        "imagenet",
        "--limit",
        6,
        "--runs",
        2,
    )
    rows = rows_of(
        edgewise.json(
            *sweep, "--recipes", "int8", *ON_IT, "--device", board.address, "--nvdla-runtime", runtime.path
        )
    )
    for row in rows.values():
        assert row["loss_split"]["device"]["value"] == 0 and worst_sqnr(row) > 25
        assert row["runs"] == 2 and 0.01 < row["latency_ms"]["median"] < 5000 and row["load_ms"] is None
    assert [file.rpartition(".")[2] for file in rows["int8", "nvdla"]["other_files"]] == [
        "caffemodel",
        "json",
        "prototxt",
    ]


@pytest.mark.rigs
def test_the_cifar_example(edgewise, lab, shared_data):
    example = shutil.copytree(REPOSITORY / "examples/nvdla", edgewise.folder / "examples/nvdla")
    (data := example / "cifar-10-batches-bin").mkdir()
    records = (shared_data / "cifar10/test_batch.bin").read_bytes()
    (data / "data_batch_1.bin").write_bytes(records[: 900 * 3073])
    (data / "test_batch.bin").write_bytes(records[900 * 3073 :])
    subprocess.run(
        [sys.executable, "make_network.py", "cifar.onnx", data / "data_batch_1.bin"], cwd=example, check=True
    )
    assert (
        edgewise.json(
            "eval", example / "cifar.onnx", "--data", data / "test_batch.bin", "--preprocess", "unit"
        )["metrics"]["top1"]
        > 0.35
    )

    board = lab.openssh()
    lab.call_it_board(board)
    board.write(".bashrc", "PATH=$HOME/bin:$PATH\n")
    StandIn.install("nvdla_compiler", lab.folder / "bin/nvdla_compiler")
    StandIn.install("nvdla_runtime", board.root / "bin/nvdla_runtime")
    flags = (
        "--limit",
        5,
        "--calib-samples",
        32,
        "--runs",
        1,
        "--recipes",
        "int8",
        "--max-drop",
        100,
        "--no-diagnosis",
    )
    document = edgewise.json("sweep", example / "cifar.yaml", *flags)
    in_float, in_int8 = document["results"]
    assert "nv_small has only int8" in in_float["reason"] and worst_sqnr(in_int8) > 15
    assert document["recommended"]["artifact"].endswith("cifar.int8.board.nvdla")
