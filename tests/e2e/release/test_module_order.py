"""The build's check of the module order."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "cmake/check_module_order.cmake"


def check(folder, file, include):
    (folder / file).parent.mkdir(parents=True)
    (folder / file).write_text(f'#include <vector>\n#include "{include}"\n')
    return subprocess.run(["cmake", f"-DSOURCE_DIR={folder}", "-P", CHECK], capture_output=True, text=True)


@pytest.mark.parametrize("include", ["base/error.h", "engine/runtime/session.h"])
def test_own_and_earlier_modules_may_be_included(tmp_path, include):
    assert check(tmp_path, "engine/runtime/a.cpp", include).returncode == 0


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("engine/runtime/a.cpp", "compiler/graph/graph.h"),
        ("base/a.h", "cli/main.h"),
        ("engine/kernels/avx2/a.cpp", "engine/plan/plan.h"),
        ("base/a.cpp", "../compiler/graph/graph.h"),
    ],
)
def test_a_later_module_fails_the_check(tmp_path, file, include):
    result = check(tmp_path, file, include)
    assert result.returncode != 0
    assert include in result.stderr
