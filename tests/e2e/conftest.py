import os
import sys
from pathlib import Path

import pytest
from detectors import scenes  # noqa: F401
from harness import REPOSITORY, Edgewise, colour_classifier, write_colours
from rigs import Lab
from swatches import swatches  # noqa: F401

collect_ignore = ["python/test_torch.py"]  # scripts/test-torch names it


def pytest_addoption(parser):
    parser.addoption(
        "--cifar-samples", type=int, default=130, help="to score on each rig; an emulator is slow"
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "slow: too slow for the sanitizers, or limits memory in a way they cannot bear"
    )
    config.addinivalue_line(
        "markers", "emulated: needs qemu and the Arm runners, which scripts/test-isas builds"
    )
    config.addinivalue_line("markers", "rigs: needs the ssh and adb servers of scripts/test-devices")
    config.addinivalue_line("markers", "browser: needs the Chromium of scripts/test-page")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_node_suite.py", "test_opencl.py"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's own cache, devices and lock."""
    os.environ["EDGEWISE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ["EDGEWISE_LOCK"] = str(tmp_path_factory.mktemp("lock") / "edgewise.lock")
    os.environ["POCL_CACHE_DIR"] = str(tmp_path_factory.mktemp("pocl"))
    for name in ("EDGEWISE_DEVICES", "EDGEWISE_OPENCL"):
        os.environ.pop(name, None)
    os.environ["EDGEWISE_ONNXRUNTIME"] = sys.prefix


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty one, for this test alone."""
    monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def program():
    path = Path(os.environ.get("EDGEWISE", REPOSITORY / "build/release/bin/edgewise")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} is missing: run scripts/build, or set EDGEWISE", returncode=2)
    return path


@pytest.fixture
def edgewise(program, tmp_path):
    return Edgewise(program, tmp_path)


@pytest.fixture(scope="session")
def dynamic_runner(program):
    """For tests that need it to have ONNX Runtime."""
    if b"OrtGetApiBase" not in (path := program.with_name("edgewise-dynamic")).read_bytes():
        unless_required = pytest.fail if os.environ.get("EDGEWISE_REQUIRE_RIGS") else pytest.skip
        unless_required("the dynamic runner was built without ONNX Runtime's header")
    return path


@pytest.fixture(scope="session")
def shared_data():
    """Other people's models and data, which are not part of the repository."""
    path = REPOSITORY.parent / "shared/data"
    if not path.is_dir():
        pytest.skip("../shared/data is absent")
    return path


@pytest.fixture
def classifier(edgewise):
    return edgewise.save(colour_classifier())


@pytest.fixture
def colours(tmp_path):
    """30 labelled images, on which `classifier` scores 80% with --preprocess unit."""
    return write_colours(tmp_path / "colours")


@pytest.fixture
def lab(tmp_path_factory, monkeypatch):
    """Starts boards, and ends them after the test."""
    with Lab(tmp_path_factory.mktemp("lab"), tmp_path_factory.getbasetemp() / "kit") as lab:
        for name, value in lab.environment.items():
            monkeypatch.setenv(name, value)
        yield lab
