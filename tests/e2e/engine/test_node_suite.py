"""The node tests of the onnx package. Each passes or is refused as unsupported, and none stops passing.

After adding an operator, run this with UPDATE_PASSING=1 to rewrite node_suite_passing.txt.
"""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
PASSING = Path(__file__).with_name("node_suite_passing.txt")
PASSED, REFUSED = "passed", "refused"


def load_array(file, declared):
    """None for what .npy cannot carry: sequences, optionals, strings, and types that NumPy lacks."""
    if not declared.type.HasField("tensor_type"):
        return None
    array = numpy_helper.to_array(onnx.load_tensor(file))
    return array if array.dtype.isbuiltin == 1 and array.dtype.kind in "biufc" else None


def tolerances(case):
    file = case / "data.json"
    given = json.loads(file.read_text()) if file.exists() else {}
    return {"rtol": given.get("rtol", 1e-3), "atol": given.get("atol", 1e-7)}


def compare(actual, expected, tolerance):
    assert expected is not None, "it wrote an output that .npy cannot carry"
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, **tolerance)
    else:
        np.testing.assert_array_equal(actual, expected)


def run_case(program, case, folder):
    """PASSED, REFUSED, or what went wrong."""
    graph = onnx.load(case / "model.onnx").graph
    data = case / "test_data_set_0"
    folder.mkdir()
    command = [program, "run", case / "model.onnx", "--threads", "1", "--output-dir", folder]
    for index, declared in enumerate(graph.input):
        file = folder / f"input_{index}.npy"
        if (array := load_array(data / f"input_{index}.pb", declared)) is not None:
            np.save(file, array)
        command += ["--input", file]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        return REFUSED if done.returncode == 3 else f"status {done.returncode}: {done.stderr}"
    try:
        for index, declared in enumerate(graph.output):
            expected = load_array(data / f"output_{index}.pb", declared)
            compare(np.load(folder / f"output_{index}.npy"), expected, tolerances(case))
    except AssertionError as error:
        return f"wrong answer: {error}"
    return PASSED


@pytest.fixture(scope="module")
def outcomes(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node_suite")
    cases = sorted(SUITE.iterdir())
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda case: run_case(program, case, folder / case.name), cases)
        return {case.name: result for case, result in zip(cases, results, strict=True)}


def test_each_case_passes_or_is_refused(outcomes):
    assert len(outcomes) == 1765
    failures = [f"{name}: {result}" for name, result in outcomes.items() if result not in (PASSED, REFUSED)]
    assert not failures, "\n".join(failures)


def test_the_cases_that_passed_still_do(outcomes):
    passing = [name for name, result in outcomes.items() if result == PASSED]
    if os.environ.get("UPDATE_PASSING"):
        PASSING.write_text("".join(f"{name}\n" for name in passing))
    assert set(PASSING.read_text().split()) - set(passing) == set()
