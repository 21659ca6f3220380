"""The commands of the README and the docs, as they are written, on small models and a real ssh server."""

import json
import os
import re
import subprocess
import sys

import pytest
from detectors import detector, yolox
from harness import OCLGRIND, REPOSITORY, write_colours
from PIL import Image
from vendors import StandIn, residual_classifier

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def is_the_projects_own(line):
    return line.startswith(("scripts/", "bench/"))


def commands_of(page):
    """Those of cluster.md name other machines, so test_cluster.py has their like."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [] if page.name == "cluster.md" else [line for line in lines if not is_the_projects_own(line)]


@pytest.fixture
def desk(edgewise, lab, monkeypatch):
    """The files and boards that the docs speak of."""
    for name in ("model", "a", "b"):
        edgewise.save(residual_classifier(), f"{name}.onnx")
    for seed, name in enumerate(("val", "train")):
        write_colours(edgewise.folder / name, count=6, mislabelled=0, seed=seed)
    edgewise("sweep", "model.onnx", "--data", "val", "--preprocess", "imagenet", "--runs", 1)
    (edgewise.folder / "int8.onnx").write_bytes((edgewise.folder / "out/model.int8.onnx").read_bytes())
    (edgewise.folder / "main").symlink_to("out")
    (edgewise.folder / "demo").symlink_to(REPOSITORY / "demo")

    edgewise.save(detector(yolox(), with_conv=True), "yolox.onnx")
    for name in ("annotations", "val2017"):
        (edgewise.folder / name).mkdir()
    Image.linear_gradient("L").resize((64, 64)).convert("RGB").save(edgewise.folder / "val2017/1.jpg")
    truth = {
        "images": [{"id": 1, "file_name": "1.jpg"}],
        "categories": [{"id": kind, "name": name} for kind, name in enumerate("abc")],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 0, "bbox": [8, 8, 32, 24], "area": 768}],
    }
    (edgewise.folder / "annotations/instances_val2017.json").write_text(json.dumps(truth))

    board = lab.openssh()
    with (board.root / "passwd").open("a") as accounts:
        accounts.write(f"pi:*:0:0::{board.root}:/bin/bash\n")
    StandIn.install("trtexec", board.root / "bin/trtexec", version=[10, 3, 0])
    variables = f"EDGEWISE_OPENCL={OCLGRIND} EDGEWISE_ONNXRUNTIME={sys.prefix} PATH={board.root}/bin:$PATH"
    board.write(".bashrc", f"export {variables}\n")
    lab.call_it_board(board, "board jetson")
    monkeypatch.setenv("EDGEWISE_OPENCL", OCLGRIND)
    monkeypatch.setenv("PATH", f"{edgewise.program.parent}:{os.environ['PATH']}")
    return edgewise.folder


@pytest.mark.rigs
@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands_of(p) or blocks(p, "python")], ids=lambda p: p.name
)
def test_its_commands_succeed(desk, page):
    commands = [["bash", "-c", line] for line in commands_of(page)]
    for command in commands + [[sys.executable, "-c", block] for block in blocks(page, "python")]:
        done = subprocess.run(command, cwd=desk, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"{command[2]}\n{done.stdout}\n{done.stderr}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_its_links_and_scripts_exist(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{file}#{anchor}"
    for script in re.findall(r"\bscripts/[\w.-]*\w", page.read_text()):
        assert os.access(REPOSITORY / script, os.X_OK), script
