"""Nobody else can read what edgewise keeps of a user's models, whatever the umask."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Edgewise, open_to_others

HASH = "0123456789abcdef" * 2
OLD_FILES = (
    f"steps/{HASH}",
    f"downloads/{HASH * 2}/net.onnx",
    f"converted/{HASH[:16]}.samples",
    f"packed/{HASH[:16]}.ewc",
    f"unfinished/{HASH}",
    f"costs/{HASH}",
    "python/call-x/net.onnx",
)


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def write_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("weights")


def test_a_new_cache_is_private_and_the_results_follow_the_umask(edgewise, classifier, colours, cache):
    edgewise(
        "sweep",
        classifier,
        "--data",
        colours,
        "--preprocess",
        "unit",
        "--recipes",
        "auto",
        "--runs",
        1,
        umask=0,
    )
    assert {"steps", "packed", "unfinished"} <= set(os.listdir(cache)) and open_to_others(cache) == set()
    assert (edgewise.folder / "out/results.json").stat().st_mode & 0o777 == 0o666


def test_a_cache_of_the_first_release_becomes_private(edgewise, classifier, monkeypatch):
    monkeypatch.delenv("EDGEWISE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(edgewise.folder / "home"))
    write_files(edgewise.folder / "home/edgewise", OLD_FILES)
    edgewise("bench", classifier, "--runs", 1)
    assert open_to_others(edgewise.folder / "home") == {"."}


def test_the_users_own_folders_and_files_keep_their_modes(edgewise, cache):
    write_files(cache, (*OLD_FILES, "downloads/holiday.jpg", "notes/today.txt"))
    edgewise("cache")
    assert open_to_others(cache) == {".", "downloads", "downloads/holiday.jpg", "notes", "notes/today.txt"}


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs root to be a second user")
def test_two_users_share_a_cache_folder_and_the_lock(program, classifier, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        (shared := Path(name)).chmod(0o1777)
        for file in (program, program.with_name("edgewise-runner"), classifier):
            shutil.copy(file, shared)
        monkeypatch.setenv("EDGEWISE_CACHE", name)
        monkeypatch.setenv("EDGEWISE_LOCK", f"{name}/lock")
        for user in (60001, 60002):
            Edgewise(shared / program.name, shared)("bench", classifier.name, "--runs", 1, user=user)
        for user, folder in ((60001, shared / "packed"), (60002, shared / "packed-60002")):
            assert [file.stat().st_uid for file in folder.iterdir()] == [user] and not open_to_others(folder)
        assert shared.stat().st_mode & 0o7777 == 0o1777


@pytest.mark.rigs
def test_a_boards_store_is_private_and_becomes_so_again(edgewise, lab, classifier):
    board = lab.dropbear()
    for _ in range(2):
        edgewise("bench", classifier, "--runs", 1, "--device", board.address, "--device-dir", "/tmp")
        (folder,) = (board.root / "tmp").glob("edgewise-*")
        assert set(os.listdir(folder)) == {"store", "packed"} and open_to_others(folder) == set()
        subprocess.run(["chmod", "-R", "go+rX", folder], check=True)
