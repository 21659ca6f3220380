"""A cache of folders, each written once."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Part of every network's folder name. Raise it when the seeded data or a peer's recipes change.
CACHE_VERSION = 2


def cached_folder(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Calls `fill` to write the folder, unless it exists. The folder appears only once it is complete."""
    if not folder.exists():
        staging = folder.with_name(f"{folder.name}.{os.getpid()}.partial")
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            fill(staging)
            if not folder.exists():  # another run may have got there first
                staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return folder


def cached_json(file: Path, compute: Callable[[], object]) -> Any:
    """Calls `compute` and stores its result, unless the file exists."""
    if not file.exists():
        text, staging = json.dumps(compute(), indent=1), file.with_suffix(f".{os.getpid()}.partial")
        file.parent.mkdir(parents=True, exist_ok=True)
        staging.write_text(text + "\n")
        staging.replace(file)
    return json.loads(file.read_text())


def content_hash(*files: Path) -> str:
    combined = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()[:12]
