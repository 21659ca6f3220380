"""Finished sweeps, for the tests of reports."""

import json

import numpy as np
from harness import colour_classifier, write_colours

# Markup, formulas and terminal escapes, as a model's, a device's, a layer's and three classes' names.
MODEL, DEVICE = (
    '=1+1 <img src=x onerror=alert(1)> | `a` *b* "c" &amp;',
    "@SUM(A1)\x1b[31m</td><script>alert(2)</script>\\",
)
LAYER = "]]><svg onload=alert(3)>\x1b]0;title\x07\uffff\u202e"
CLASSES = ["-2+3 <b>red</b>", '+cmd|" /C calc"!A0', "[blue](javascript:alert(4)) www.a.example"]


def hostile_sweep(edgewise):
    """An offset that dwarfs the pixels ruins int8-max, and w8a16 fails."""
    edgewise.save(colour_classifier(layer=LAYER, mixing=np.eye(3)))
    write_colours(edgewise.folder / "colours")
    (edgewise.folder / "names.txt").write_text("\n".join(CLASSES))
    (edgewise.folder / f"out/{MODEL}.w8a16.onnx").mkdir(parents=True)
    project = {
        "models": {MODEL: "model.onnx"},
        "devices": {DEVICE: "local"},
        "data": "colours",
        "classes": "names.txt",
    }
    project |= {"preprocess": "unit", "mean": -1000, "recipes": ["int8-max", "w8a16"], "runs": 3}
    (edgewise.folder / "edgewise.yaml").write_text(json.dumps(project))
    return edgewise.json("sweep", status=2)
