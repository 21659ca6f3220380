"""Writes an iterable's samples into a folder that the program reads."""

from __future__ import annotations

import csv
import json
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from edgewise._errors import InvalidError
from edgewise._program import is_path

LABEL_KEYS = ("label", "labels", "target", "class")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".pnm")


@dataclass
class Batches:
    """An iterable of batches, as a DataLoader is. Any other iterable gives single samples."""

    iterable: Iterable[Any]


@dataclass
class Spooled:
    path: Path
    holds_images: bool = True
    has_boxes: bool = False


def _split_sample(item: Any, label_key: str | None) -> tuple[Any, Any]:
    """Returns a sample's input and its label."""
    if isinstance(item, tuple | list):
        if len(item) not in (1, 2):
            raise InvalidError(f"the sample has {len(item)} parts (give an input, or an input and its label)")
        return item[0], item[1] if len(item) == 2 else None
    if not isinstance(item, Mapping):
        return item, None
    if label_key and label_key not in item:
        raise InvalidError(f"the sample has no key '{label_key}'")
    keys = [label_key] if label_key else [key for key in item if key in LABEL_KEYS]
    if len(keys) > 1:
        raise InvalidError(f"any of {keys} could be the label (choose with label_column=)")
    return {key: value for key, value in item.items() if key not in keys}, item[keys[0]] if keys else None


def _rows(batch: Any) -> list[Any]:
    if not isinstance(batch, Mapping):
        return list(batch)
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def _each_sample(data: Any, label_key: str | None) -> Iterator[tuple[Any, Any]]:
    loaders = sys.modules.get("torch.utils.data")
    if loaders and isinstance(data, loaders.DataLoader) and data.batch_sampler is not None:
        data = Batches(data)
    if not isinstance(data, Batches):
        yield from (_split_sample(item, label_key) for item in data)
        return
    for inputs, labels in (_split_sample(batch, label_key) for batch in data.iterable):
        rows = _rows(inputs)
        targets = [None] * len(rows) if labels is None else _rows(labels)
        if len(targets) != len(rows):
            raise InvalidError(f"the batch has {len(rows)} inputs and {len(targets)} labels")
        yield from zip(rows, targets, strict=True)


def as_array(value: Any) -> Any:
    import numpy as np

    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InvalidError(f"a {type(value).__name__} is not an array of numbers")
    return array


def _is_image(value: Any) -> bool:
    return hasattr(value, "getbands")


def write_arrays(file: Path | IO[bytes], arrays: Mapping[str, Any]) -> None:
    """Like numpy.savez, but accepts names that clash with that function's parameters."""
    import numpy as np

    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def _inputs_among(row: Mapping[str, Any], has_pixels: bool) -> list[Any]:
    """Picks the input columns of a row, which may also have an id or a file name."""
    kinds: list[Callable[[Any], bool]] = [
        lambda part: _is_image(part) or isinstance(part, bytes),
        lambda part: has_pixels and getattr(part, "ndim", 0) >= 2,
        lambda part: has_pixels and is_path(part) and Path(part).suffix.lower() in IMAGE_SUFFIXES,
    ]
    found = ([part for part in row.values() if is_of_kind(part)] for is_of_kind in kinds)
    return next(filter(None, found), list(row.values()))


def _write_input(value: Any, stem: Path, has_pixels: bool) -> tuple[Path, bool]:
    """Returns the file that was written, and whether the input can be an image."""
    import numpy as np

    if isinstance(value, Mapping):
        if len(inputs := _inputs_among(value, has_pixels)) == 1:
            return _write_input(inputs[0], stem, has_pixels)
        arrays = {name: as_array(part) for name, part in value.items() if not isinstance(part, str)}
        write_arrays(file := stem.with_suffix(".npz"), arrays)
        return file, False
    if is_path(value):
        (file := stem.with_suffix(Path(value).suffix or ".jpg")).symlink_to(os.path.abspath(value))
        return file, file.suffix not in (".npy", ".npz", ".bin", ".raw")
    if isinstance(value, bytes):
        (file := stem.with_suffix(".jpg")).write_bytes(value)  # the format is detected from the contents
        return file, True
    if _is_image(value):
        plain = value if value.mode in ("L", "RGB", "I;16") else value.convert("RGB")
        plain.save(file := stem.with_suffix(".png"), compress_level=1)
        return file, True
    if isinstance(value, tuple | list) and any(hasattr(part, "shape") for part in value):
        raise InvalidError("the sample has several inputs without names (give a dict of them)")
    array = as_array(value)
    is_planar = array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4
    if has_pixels and array.dtype == np.uint8 and is_planar:  # as torchvision decodes them
        array = np.ascontiguousarray(array.transpose(1, 2, 0))
    np.save(file := stem.with_suffix(".npy"), array)
    return file, array.dtype == np.uint8


def _class_text(label: Any) -> str:
    if isinstance(label, str):
        return label
    array = as_array(label)
    if array.size != 1:
        raise InvalidError(f"the label has {array.size} numbers (for batches, give edgewise.Batches(data))")
    if array.item() % 1 != 0:
        raise InvalidError(f"the label, {array.item()}, is not a class")
    return str(int(array.item()))


def _coco_objects(label: Mapping[str, Any], image: int) -> list[dict[str, Any]]:
    if "boxes" not in label or "labels" not in label:
        raise InvalidError("a detection label needs 'boxes' (left, top, right, bottom) and 'labels'")
    boxes, classes = as_array(label["boxes"]), as_array(label["labels"])
    if boxes.shape != (classes.size, 4) and boxes.size + classes.size > 0:
        raise InvalidError(f"the sample has {classes.size} labels, and boxes of shape {boxes.shape}")
    objects = []
    for index, (left, top, right, bottom) in enumerate(boxes.reshape(-1, 4).tolist()):
        width, height = right - left, bottom - top
        objects.append(
            {
                "image_id": image,
                "category_id": int(_class_text(classes.reshape(-1)[index])),
                "bbox": [left, top, width, height],
                "area": float(label["area"][index]) if "area" in label else width * height,
                "iscrowd": int(label["iscrowd"][index]) if "iscrowd" in label else 0,
            }
        )
    return objects


def _write_coco(file: Path, names: list[str], objects: list[dict[str, Any]]) -> None:
    classes = sorted({entry["category_id"] for entry in objects})
    document = {
        "images": [{"id": index, "file_name": name} for index, name in enumerate(names)],
        "annotations": [{"id": index + 1, **entry} for index, entry in enumerate(objects)],
        "categories": [{"id": index, "name": str(index)} for index in classes],
    }
    file.write_text(json.dumps(document))


def replace_scratch_paths(text: str, scratch: Path) -> str:
    """Replaces temporary paths with sample indices, because the files will be deleted."""
    pattern = re.escape(f"{scratch}/") + r"(data|calib)(?:/(\d{9})\.\w+)?"
    return re.sub(
        pattern, lambda found: f"{found[1]}: sample {int(found[2])}" if found[2] else found[1], text
    )


def spool(data: Any, folder: Path, wants_labels: bool, label_key: str | None, has_pixels: bool) -> Spooled:
    """Reads the data once, and holds one sample at a time. `has_pixels` means that preprocessing applies."""
    if not isinstance(data, Iterable | Batches) and not hasattr(data, "__getitem__"):
        raise InvalidError(f"{folder.name} is a path or an iterable, and not a {type(data).__name__}")
    folder.mkdir()
    spooled = Spooled(folder)
    names: list[str] = []
    classes: list[str] = []
    objects: list[dict[str, Any]] = []
    kinds = set()
    try:
        for value, label in _each_sample(data, label_key):
            file, is_image = _write_input(value, folder / f"{len(names):09}", has_pixels)
            spooled.holds_images &= is_image
            if wants_labels and isinstance(label, Mapping):
                if not is_image:
                    raise InvalidError("boxes need an image: a path, a PIL image or an array of uint8")
                objects += _coco_objects(label, len(names))
                spooled.has_boxes = True
            elif wants_labels and label is not None:
                classes.append(_class_text(label))
            kinds.add(
                (file.suffix in (".npy", ".npz"), wants_labels and label is None, isinstance(label, Mapping))
            )
            if len(kinds) > 1:
                raise InvalidError("the input or the label is of another kind than in earlier samples")
            names.append(file.name)
    except InvalidError as error:
        raise InvalidError(f"{folder.name}: sample {len(names)}: {error}") from None
    if not names:
        raise InvalidError(f"{folder.name} has no samples (a generator can be read only once)")
    if spooled.has_boxes:
        _write_coco(folder / "_annotations.coco.json", names, objects)
    elif classes:
        with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows([("file", "label"), *zip(names, classes, strict=True)])
    return spooled
