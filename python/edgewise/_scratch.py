"""Temporary folders for a call's exported models and samples."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def cache_folder() -> Path:
    """The same folder that the program uses."""
    if own := os.environ.get("EDGEWISE_CACHE"):
        return Path(own).absolute()
    shared = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (shared if shared.is_absolute() else Path.home() / ".cache") / "edgewise"


def make_private_folders(path: Path) -> None:
    """Creates missing folders with mode 0700. Path.mkdir() applies no mode to parents."""
    for folder in (*reversed(path.parents), path):
        if not folder.is_dir():
            folder.mkdir(0o700, exist_ok=True)


def _scratch_parent() -> Path:
    """A private folder in the cache. If another user owns it, this user gets a separate folder."""
    parent = cache_folder() / "python"
    if parent.exists() and parent.stat().st_uid != os.geteuid() and not os.access(parent, os.R_OK):
        parent = parent.with_name(f"python-{os.geteuid()}")
    make_private_folders(parent)
    if not parent.is_symlink() and all(name.startswith("call-") for name in os.listdir(parent)):
        with suppress(PermissionError):
            parent.chmod(0o700)
    return parent


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder in the cache, which a cluster's nodes can see. /tmp is often in RAM."""
    parent = _scratch_parent()
    # If no process holds the lock, any folder that remains was left by a killed process.
    with suppress(BlockingIOError), _locked(parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for left in parent.glob("call-*"):
            shutil.rmtree(left, ignore_errors=True)
    with _locked(parent, fcntl.LOCK_SH), tempfile.TemporaryDirectory(prefix="call-", dir=parent) as folder:
        yield Path(folder)
