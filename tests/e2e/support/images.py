"""Images and preprocessing files of each kind."""

import numpy as np
from harness import identity_model
from PIL import Image

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def photograph(height, width, seed=0):
    random = np.random.default_rng(seed)
    smooth = Image.fromarray(random.integers(0, 200, (5, 5, 3), dtype=np.uint8)).resize(
        (width, height), Image.BICUBIC
    )
    return Image.fromarray(
        np.minimum(smooth, 200) + random.integers(0, 55, (height, width, 3), dtype=np.uint8)
    )


def largest_error(edgewise, expected, *flags):
    """Between the inputs that the folder `images` gives, and `expected`."""
    expected = np.float32(expected)
    np.save(edgewise.folder / "expected.npy", expected)
    model = edgewise.save(identity_model(image=[1, *expected.shape[1:]]))
    loose = ("--min-cosine=-1", "--min-sqnr=-300", "--max-scale-error", 100)
    document = edgewise.json(
        "validate", model, "--data", "pictures", "--against", "expected.npy", *loose, *flags
    )
    return document["outputs"][0]["max_error"]


KINDS = [
    ("JPEG", "L", {}),
    ("JPEG", "RGB", {}),
    ("JPEG", "RGB", {"subsampling": "4:2:2", "restart_marker_rows": 1}),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("JPEG", "CMYK", {}),
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
    *[("PPM", mode, {}) for mode in ("1", "L", "RGB")],
]


def cropped(image, short, side, resample, rounding=int):
    width, height = (short * length // min(image.size) for length in image.size)
    left, top = rounding((width - side) / 2), rounding((height - side) / 2)
    return image.resize((width, height), resample).crop((left, top, left + side, top + side))


TIMM = {
    "input_size": [3, 32, 32],
    "interpolation": "bicubic",
    "crop_pct": 0.9,
    "crop_mode": "center",
    "mean": MEAN,
    "std": STD,
}
PROCESSOR = {"do_normalize": True, "do_resize": True, "image_mean": MEAN, "image_std": STD}
FILES = {
    "timm": (
        {"architecture": "net", "pretrained_cfg": TIMM},
        lambda image: cropped(image, 35, 32, Image.BICUBIC, round),
    ),
    "vit": (PROCESSOR | {"size": 32}, lambda image: image.resize((32, 32), Image.BILINEAR)),
    "convnext": (
        PROCESSOR
        | {
            "feature_extractor_type": "ConvNextFeatureExtractor",
            "crop_pct": 0.875,
            "resample": 3,
            "size": 32,
        },
        lambda image: cropped(image, 36, 32, Image.BICUBIC),
    ),
    "bit": (
        PROCESSOR
        | {"image_processor_type": "BitImageProcessor", "do_center_crop": True, "rescale_factor": 1 / 255}
        | {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}},
        lambda image: cropped(image, 40, 32, Image.BICUBIC),
    ),
}
