"""Copies the samples of Arrow or Parquet files into one pack, which the program maps.

    python -m edgewise._shards PACK LABEL_COLUMN SHARD...

LABEL_COLUMN is empty to detect the column, or - for no labels. A pack holds, in this order:
- each sample as its own file would hold it, at a multiple of 64 bytes;
- a table of each sample's offset and size, as int64, also at a multiple of 64 bytes;
- separated by NULs: the samples' names, their labels (empty for none), and the classes' names;
- that table's offset, and the counts of samples and classes, as uint64.
"""

import io
import json
import os
import struct
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from edgewise._errors import DeviceError, InvalidError, exit_after
from edgewise._program import die_with_parent
from edgewise._samples import LABEL_KEYS, write_arrays
from edgewise._scratch import make_private_folders

ALIGNMENT = 64
ROWS_AT_ONCE = 64


def open_shard(path: Path) -> tuple[Any, Iterator[Any]]:
    """Returns the file's schema and its record batches."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise InvalidError("is a Git LFS pointer (run `git lfs pull`)")
    if start.startswith(b"PAR1"):
        table = pa.parquet.ParquetFile(path)
        return table.schema_arrow, table.iter_batches(ROWS_AT_ONCE)
    if start.startswith(b"ARROW1"):
        whole = pa.ipc.open_file(pa.memory_map(str(path)))
        return whole.schema, map(whole.get_batch, range(whole.num_record_batches))
    stream = pa.ipc.open_stream(pa.memory_map(str(path)))
    return stream.schema, iter(stream)


def is_image(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def element_of(kind: Any) -> Any:
    """The element type of a (nested) list of numbers, or None for any other type."""
    if isinstance(kind, pa.BaseExtensionType):
        return element_of(kind.storage_type)
    if not pa.types.is_nested(kind) or not hasattr(kind, "value_type"):
        return None
    inner = kind.value_type
    return inner if pa.types.is_integer(inner) or pa.types.is_floating(inner) else element_of(inner)


def features_of(schema: Any) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    return {}


@dataclass
class Columns:
    image: str | None
    tensors: list[str]
    label: str | None
    classes: list[str]

    @staticmethod
    def of(schema: Any, label_column: str) -> "Columns":
        listed = f"its columns are: {', '.join(schema.names)}"
        classes = {
            name: feature.get("names") or []
            for name, feature in features_of(schema).items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel" and name in schema.names
        }
        if label_column not in ("", "-", *schema.names):
            raise InvalidError(f"it has no column '{label_column}' ({listed})")
        by_name = [name for name in schema.names if name.lower() in LABEL_KEYS]
        labels = [] if label_column == "-" else [label_column] if label_column else list(classes) or by_name
        if len(labels) > 1:
            raise InvalidError(f"any of {', '.join(labels)} could be the label (choose with --label-column)")
        images = [field.name for field in schema if is_image(field.type)]
        tensors = [f.name for f in schema if element_of(f.type) is not None and f.name not in labels]
        if len(images) > 1 or not (images or tensors):
            raise InvalidError(f"it needs one column of images, or some of arrays ({listed})")
        label = labels[0] if labels else None
        return Columns(images[0] if images else None, tensors, label, classes.get(label or "", []))

    @property
    def extension(self) -> str:
        return "" if self.image else ".npy" if len(self.tensors) == 1 else ".npz"

    def contents(self, batch: Any, row: int, shard: Path) -> bytes:
        """Empty for a sample that is missing, which the program then skips and names."""
        if not self.image:
            with suppress(TypeError, ValueError):
                return packed_arrays({name: batch[name][row] for name in self.tensors})
            return b""
        value = batch[self.image][row].as_py()
        if not isinstance(value, dict):
            return bytes(value or b"")
        if value["bytes"] or not value.get("path"):
            return bytes(value["bytes"] or b"")
        file = shard.parent / value["path"]  # the cache of Hugging Face's datasets stores only paths
        # Skipping the sample would leave it out of the cached pack even after the file appears.
        if not os.access(file, os.R_OK) or not file.is_file():
            raise InvalidError(f"a row has only the path of its image, and {file} cannot be read")
        return bytes(file.read_bytes())

    def label_of(self, batch: Any, row: int) -> str:
        """Empty for no label. A dataset whose labels are withheld stores -1."""
        value = batch[self.label][row].as_py() if self.label else None
        if value is None or value == -1:
            return ""
        if isinstance(value, str) or (isinstance(value, int | float) and value % 1 == 0):
            return value if isinstance(value, str) else str(int(value))
        raise InvalidError(f"column '{self.label}' holds {value!r:.40}, which is not a class")


def packed_arrays(cells: dict[str, Any]) -> bytes:
    arrays = {}
    for name, cell in cells.items():
        if not cell.is_valid:
            return b""
        arrays[name] = np.array(cell.as_py(), element_of(cell.type).to_pandas_dtype())
        if isinstance(cell.type, pa.FixedShapeTensorType):
            order = cell.type.permutation or range(len(cell.type.shape))
            arrays[name] = arrays[name].reshape(cell.type.shape).transpose(order)
    file = io.BytesIO()
    if len(arrays) == 1:
        np.save(file, next(iter(arrays.values())))
    else:
        write_arrays(file, arrays)
    return file.getvalue()


def write_pack(pack: IO[bytes], label_column: str, shards: list[Path]) -> None:
    def align() -> int:
        pack.write(bytes(-pack.tell() % ALIGNMENT))
        return pack.tell()

    extents: list[int] = []
    names: list[str] = []
    labels: list[str] = []
    first = None
    for shard in shards:
        try:
            schema, batches = open_shard(shard)
            columns = Columns.of(schema, label_column)
            if columns != (first := first or columns):
                raise InvalidError(f"its columns or classes are not those of {shards[0].name}")
            rows = ((batch, row) for batch in batches for row in range(batch.num_rows))
            for number, (batch, row) in enumerate(rows):
                extents += [align(), pack.write(columns.contents(batch, row, shard))]
                names.append(f"{os.path.relpath(shard, shards[0].parent)}#{number}{columns.extension}")
                labels.append(columns.label_of(batch, row))
        except (InvalidError, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # Arrow's error for a damaged file has no errno
                raise DeviceError(f"cannot copy {shard.name} into the cache: {error}") from error
            raise InvalidError(f"{shard.name}: {error}" if len(shards) > 1 else str(error)) from error
    if not names or not first:
        raise InvalidError("it has no rows")
    if any(labels) and not all(labels):
        raise InvalidError(f"{names[labels.index('')]} has no label, though others do")
    table = align()
    texts = [text.replace("\0", " ") for text in names + labels + first.classes]
    pack.write(np.array(extents, np.int64).tobytes() + os.fsencode("\0".join(texts)))
    pack.write(struct.pack("3Q", table, len(names), len(first.classes)))


def main(pack: str, label_column: str, *shards: str) -> None:
    die_with_parent()
    partial = Path(pack).with_name(f".edgewise-{uuid.uuid4().hex}.partial")  # the cache deletes stale ones
    make_private_folders(partial.parent)
    try:
        partial.touch(0o600)
        with partial.open("wb") as file:
            write_pack(file, label_column, list(map(Path, shards)))
        partial.replace(pack)
    finally:
        partial.unlink(missing_ok=True)


if __name__ == "__main__":
    exit_after(main)
