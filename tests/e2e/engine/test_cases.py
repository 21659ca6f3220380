"""Small models of the kinds that trip engines. tools/make_cases.py writes them, and says how."""

import numpy as np
import pytest
from cases import CASES, FOLDER


def test_the_manifest_lists_every_case():
    assert {row["case"] for row in CASES} == {path.name for path in FOLDER.iterdir() if path.is_dir()}


@pytest.mark.parametrize("row", CASES, ids=lambda row: row["case"])
def test_case(edgewise, row):
    folder = FOLDER / row["case"]
    inputs, expected = (
        [np.load(path) for path in sorted(folder.glob(f"{stem}_*.npy"))] for stem in ("input", "expected")
    )
    for ours, theirs in zip(edgewise.run(folder / "model.onnx", inputs), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, float(row["atol"]), err_msg=row["checks"], strict=True)
