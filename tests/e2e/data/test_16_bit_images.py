"""16-bit images reach the model with all their bits."""

import cv2
import numpy as np
import pytest
from harness import identity_model, make_model, port
from images import MEAN, STD, largest_error, photograph
from onnx import helper
from PIL import Image

RAW = ("--preprocess", "raw")


def noise(*shape, top=65536, seed=0):
    return np.random.default_rng(seed).integers(0, top, shape, dtype=np.uint16)


def save(edgewise, name, pixels):
    """Gray, RGB or RGBA."""
    path = edgewise.folder / "pictures" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(
        str(path), pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 else pixels
    )


@pytest.mark.parametrize(
    ("name", "shape"),
    [("a.png", (9, 7)), ("a.png", (9, 7, 3)), ("a.png", (9, 7, 4)), ("a.pgm", (9, 7)), ("a.ppm", (9, 7, 3))],
)
def test_raw_gives_the_stored_values(edgewise, name, shape):
    pixels = noise(*shape)
    save(edgewise, name, pixels)
    colours = np.broadcast_to(np.atleast_3d(pixels)[..., :3], (9, 7, 3))
    assert largest_error(edgewise, [colours], *RAW) == 0
    assert largest_error(edgewise, [colours.transpose(2, 0, 1)[::-1]], *RAW, "--bgr") == 0
    assert largest_error(edgewise, [(colours - 2e3) / 512], *RAW, "--mean", 2000, "--std", 512) == 0


def test_a_pnm_file_has_its_own_white(edgewise):
    pixels = noise(5, 6, 1, top=4096)
    (edgewise.folder / "pictures").mkdir()
    (edgewise.folder / "pictures/a.pgm").write_bytes(b"P5 6 5 4095\n" + pixels.astype(">u2").tobytes())
    assert largest_error(edgewise, [pixels], *RAW) == 0
    assert largest_error(edgewise, [pixels / 4095], "--preprocess", "unit") < 1e-6


def test_settings_for_0_to_255_keep_that_range(edgewise):
    pixels = noise(8, 8, 3)
    save(edgewise, "a.png", pixels)
    x = pixels / 257
    for expected, flags in [
        (x / 255, "unit"),
        ((x / 255 - MEAN) / STD, "imagenet"),
        (x[..., ::-1] - [103.939, 116.779, 123.68], "caffe"),
        (x / 127.5 - 1, "raw --mean 127.5 --std 127.5"),
    ]:
        error = largest_error(edgewise, [expected], "--fit", "stretch", "--preprocess", *flags.split())
        assert error < 3e-7 * np.abs(expected).max(), flags
    boxed = np.pad(x, [(2, 2), (0, 0), (0, 0)], constant_values=114)
    assert largest_error(edgewise, [boxed], *RAW, "--fit", "letterbox", "--pad", 114) < 1e-4
    gray = (x @ [0.299, 0.587, 0.114])[None] / 255
    assert largest_error(edgewise, [gray], "--preprocess", "unit") < 2e-5


def test_an_input_of_bytes_gets_the_nearest_value(edgewise):
    pixels = noise(8, 8, 3)
    save(edgewise, "a.png", pixels)
    model = identity_model(image=[1, 8, 8, 3])
    model.graph.input[0].type.tensor_type.elem_type = model.graph.output[0].type.tensor_type.elem_type = 2
    np.save(edgewise.folder / "expected.npy", np.uint8([np.round(pixels / 257)]))
    command = ("validate", edgewise.save(model), "--data", "pictures", "--against", "expected.npy", *RAW)
    assert edgewise.json(*command)["outputs"][0]["max_error"] == 0


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest", "opencv"])
def test_resizing_keeps_the_low_bits(edgewise, name):
    sizes = [(40, 50), (7, 90), (5, 5), (12, 16)]
    images = [20000 + noise(*size, top=20000, seed=seed) for seed, size in enumerate(sizes)]
    for index, image in enumerate(images):
        save(edgewise, f"{index}.png", image)
    expected = [
        cv2.resize(np.float32(image), (16, 12))
        if name == "opencv"
        else Image.fromarray(np.float32(image)).resize((16, 12), Image.Resampling[name.upper()])
        for image in images
    ]
    assert largest_error(edgewise, np.array(expected)[:, None], *RAW, "--interpolation", name) < 1.5


def test_an_8_bit_photograph_saved_with_16_is_the_same(edgewise):
    image = photograph(30, 40)
    save(edgewise, "a.png", np.uint16(image) * 257)
    assert largest_error(edgewise, [image.resize((16, 12), Image.BILINEAR)], *RAW) == 0


def test_depths_may_be_mixed(edgewise):
    deep, shallow = noise(8, 8, 3), np.array(photograph(8, 8))
    save(edgewise, "a.png", deep)
    save(edgewise, "b.png", shallow)
    assert largest_error(edgewise, [deep / 257, shallow], *RAW) < 1e-4
    assert largest_error(edgewise, [deep / 65535, shallow / 255], "--preprocess", "unit") < 1e-6
    save(edgewise, "a.png", deep[..., 0])
    save(edgewise, "b.png", shallow[..., 0])
    assert largest_error(edgewise, [deep[..., :1], shallow[..., :1]], *RAW) == 0


def brighter_than(level, batch):
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["flat"]),
        helper.make_node("Gemm", ["flat", "signs", "bias"], ["scores"]),
    ]
    weights = {"signs": np.float32([[-1, 1]]), "bias": np.float32([level, -level])}
    return make_model(nodes, [port("image", [batch, 1, 8, 8])], [port("scores", [batch, 2])], weights)


@pytest.mark.parametrize("batch", [1, 5])
def test_classes_that_differ_in_the_low_byte_are_calibrated_and_scored(edgewise, batch):
    for index in range(24):
        save(
            edgewise, f"{index % 2}/{index}.png", 1800 + 200 * (index % 2) + noise(11, 9, top=40, seed=index)
        )
    flags = (edgewise.save(brighter_than(1920, batch)), "--data", "pictures", *RAW)
    assert edgewise.json("eval", *flags)["metrics"]["top1"] == 1
    rows = edgewise.json("sweep", *flags, "--recipes", "int8", "--runs", 1)["results"]
    assert [row["metrics"]["top1"] for row in rows] == [1, 1]


def test_the_diagnosis_finds_a_model_that_takes_0_to_255(edgewise):
    for index in range(24):
        save(
            edgewise,
            f"{index % 2}/{index}.png",
            9000 + 40000 * (index % 2) + noise(8, 8, top=900, seed=index),
        )
    command = ("eval", edgewise.save(brighter_than(170, 1)), "--data", "pictures")
    remedy = edgewise.json(*command, *RAW)["diagnosis"]["remedy"]
    assert edgewise.json(*command, *remedy["preprocess_flags"])["metrics"]["top1"] == 1
