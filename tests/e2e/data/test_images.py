"""The pixels that a model sees, against Pillow's and OpenCV's."""

import json

import cv2
import numpy as np
import pytest
from images import FILES, KINDS, MEAN, PROCESSOR, STD, cropped, largest_error, photograph
from PIL import Image, ImageOps


@pytest.fixture
def pictures(tmp_path):
    (tmp_path / "pictures").mkdir()
    return tmp_path / "pictures"


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS, ids=str)
def test_each_kind_of_file_is_decoded_as_pillow_does(edgewise, pictures, kind, mode, options):
    image = photograph(21, 37).convert(mode)
    if mode == "CMYK":
        image = Image.merge("CMYK", [*image.split()[:3], photograph(21, 37, 1).convert("L")])
    image.save(pictures / "misnamed.png", kind, **options)
    assert (
        largest_error(edgewise, [Image.open(pictures / "misnamed.png").convert("RGB")], "--preprocess", "raw")
        == 0
    )


def test_pnm_in_text(edgewise, pictures):
    pixels = np.random.default_rng(0).integers(0, 16, (5, 6, 3))
    numbers = [" ".join(map(str, part.flat)) for part in (pixels[..., 0] % 2, pixels[..., 0], pixels)]
    for name, header, body in zip(
        "abc", ("P1\n6 5", "P2 # gray\n6 5\n15", "P3\r\n# a\r\n6 5 15"), numbers, strict=True
    ):
        (pictures / f"{name}.pnm").write_text(f"{header}\n{body}\n")
    expected = [Image.open(path).convert("RGB") for path in sorted(pictures.iterdir())]
    assert largest_error(edgewise, expected, "--preprocess", "raw") == 0


def test_exif_turns_a_photograph_only_when_asked(edgewise, pictures):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        photograph(20, 30).save(pictures / f"{orientation}.jpg", exif=exif)
    images = [Image.open(path) for path in sorted(pictures.iterdir())]
    upright = [ImageOps.exif_transpose(image).resize((16, 12), Image.BILINEAR) for image in images]
    assert largest_error(edgewise, upright, "--preprocess", "raw", "--exif") == 0
    assert largest_error(edgewise, images, "--preprocess", "raw") == 0


@pytest.fixture
def photographs(pictures):
    """Of many shapes, some smaller than any model's input."""
    sizes = [*np.random.default_rng(0).integers(3, 200, (30, 2)), (300, 700), (64, 64), (1, 50)]
    images = [photograph(*size, seed) for seed, size in enumerate(sizes)]
    for index, image in enumerate(images):
        image.save(pictures / f"{index:02}.bmp")
    return images


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest"])
def test_resizing_equals_pillow_to_the_bit(edgewise, photographs, name):
    resample, flags = Image.Resampling[name.upper()], ("--preprocess", "raw", "--interpolation", name)
    assert largest_error(edgewise, [image.resize((45, 28), resample) for image in photographs], *flags) == 0
    assert (
        largest_error(
            edgewise, [cropped(image, 37, 32, resample) for image in photographs], *flags, "--resize", 37
        )
        == 0
    )


def test_resizing_is_within_one_level_of_opencv(edgewise, photographs):
    flags = ("--preprocess", "raw", "--interpolation", "opencv")
    assert (
        largest_error(edgewise, [cv2.resize(np.array(image), (45, 28)) for image in photographs], *flags) <= 1
    )
    boxed = np.full((len(photographs), 64, 64, 3), 114)
    for canvas, image in zip(boxed, photographs, strict=True):
        width, height = (max(round(64 * length / max(image.size)), 1) for length in image.size)
        left, top = (64 - width) // 2, (64 - height) // 2
        canvas[top : top + height, left : left + width] = cv2.resize(np.array(image), (width, height))
    assert (
        largest_error(edgewise, boxed, *flags, "--fit", "letterbox", "--pad", 114, "--rounding", "nearest")
        <= 1
    )


@pytest.mark.parametrize("name", FILES)
def test_preprocessing_files_are_read_as_they_are(edgewise, photographs, name):
    settings, resize = FILES[name]
    (edgewise.folder / "config.json").write_text(json.dumps(settings, indent=2))
    expected = [(np.array(resize(image)) / 255 - MEAN) / STD for image in photographs]
    assert largest_error(edgewise, expected, "--preprocess", "config.json") < 1e-5


def test_a_result_records_preprocessing_that_can_be_given_again(edgewise, classifier, colours):
    (edgewise.folder / "steps.yaml").write_text(
        "preset: raw\nfit: letterbox\npad: 3\nmean: [1, 2, 3]\nbgr: true\nexif: true\n"
    )
    first = edgewise.json(
        "eval", classifier, "--data", colours, "--preprocess", "steps.yaml", "--std", 57.375
    )
    assert [first["preprocess"][key] for key in ("pad", "mean", "std", "exif")] == [
        3,
        [1, 2, 3],
        [57.375] * 3,
        True,
    ]
    (edgewise.folder / "result.json").write_text(json.dumps(first))
    assert edgewise.json("eval", classifier, "--data", colours, "--preprocess", "result.json") == first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("preset: raw\nmeen: 3\n", "line 2: unknown key 'meen'"),
        ("mean: 3\n", "needs a `preset`"),
        ("format: 2\npreset: raw\n", "reads format 1"),
        (json.dumps(PROCESSOR | {"size": 224}), "224x224, but the model takes 8x8"),
        (json.dumps(PROCESSOR | {"size": 8, "do_pad": True}), "'do_pad' is not supported"),
        (json.dumps(PROCESSOR | {"size": {"shortest_edge": 8}}), "keeps each image's shape"),
        (json.dumps({"do_resize": True, "size": 8}), "lacks image_mean"),
        (json.dumps({"model_type": "vit"}), "preprocessor_config.json"),
    ],
)
def test_a_wrong_preprocessing_file_is_refused(edgewise, classifier, colours, text, words):
    (edgewise.folder / "steps.json").write_text(text)
    assert words in edgewise.fails("eval", classifier, "--data", colours, "--preprocess", "steps.json")
