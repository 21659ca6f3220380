"""Folders that are made once and then reused."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

# Part of every network's folder name. Raise it when the seeded data or a peer's recipes change.
CACHE_VERSION = 1


def made(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Has `fill` write the folder unless it exists. One that was left half written never gets its name."""
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.{os.getpid()}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            fill(draft)
            if not folder.exists():  # another run may have got there first
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def digest(*files: Path) -> str:
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:12]
