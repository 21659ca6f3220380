"""Helpers for the end-to-end tests. conftest.py offers the program itself as the fixture `edgewise`."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from PIL import Image

REPOSITORY = Path(__file__).resolve().parents[3]
TIMEOUT_SECONDS = 900
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt.so"  # an OpenCL library that simulates a device


@dataclass
class Edgewise:
    """The program, run in a test's own folder."""

    program: Path
    folder: Path

    def command(self, *arguments):
        return [str(part) for part in (self.program, *arguments)]

    def __call__(self, *arguments, status=0, **options):
        """Runs it and checks its exit status."""
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            **options,
        )
        assert done.returncode == status, f"{done.args}: status {done.returncode}\n{done.stderr}"
        return done

    def json(self, *arguments, status=0):
        document = json.loads(self(*arguments, "--json", status=status).stdout)
        assert document["schema"] == 1
        return document

    def fails(self, *arguments, status=2, **options):
        """Checks that it prints one line of error and no result, and returns that line."""
        done = self(*arguments, status=status, **options)
        assert done.stdout == ""
        assert done.stderr.startswith("error: ") and done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def save(self, model, name="model.onnx"):
        """The path of `model`, which is written first if it is a ModelProto."""
        if not isinstance(model, onnx.ModelProto):
            return model
        onnx.save(model, self.folder / name)
        return self.folder / name

    def run(self, model, inputs, *flags):
        """The outputs of a model or plan. `inputs` is a list of arrays, or a dict of them by name."""
        named = isinstance(inputs, dict)
        for index, (name, array) in enumerate(inputs.items() if named else enumerate(inputs)):
            file = f"input_{index}.npy"
            np.save(self.folder / file, array)
            flags += ("--input", f"{name}={file}" if named else file)
        outputs = self.json("run", self.save(model), "--output-dir", "outputs", *flags)["outputs"]
        return [np.load(self.folder / output["file"]) for output in outputs]


def reference(model, inputs):
    """ONNX Runtime's outputs, with its optimisations off. The arguments are as for Edgewise.run."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    if not isinstance(inputs, dict):
        inputs = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    return session.run(None, inputs)


def assert_close(actual, expected, tolerance=1e-4):
    """The same type and shape, and within `tolerance` of the largest expected value."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    largest = float(np.abs(expected).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def port(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_model(nodes, inputs, outputs, weights=None, opset=17):
    """`inputs` and `outputs` are lists of port(), and `weights` a dict of arrays."""
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def identity_model(**shapes):
    """Gives back each input, so that a test can choose a model's outputs."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in shapes]
    inputs = [port(name, shape) for name, shape in shapes.items()]
    return make_model(nodes, inputs, [port(f"{name}_out", shape) for name, shape in shapes.items()])


def colour_classifier(batch="N", layer="mix", mixing=None):
    """Says whether an 8x8 image is mostly red (0), green (1) or blue (2)."""
    nodes = [
        helper.make_node("Conv", ["image", "weights"], ["mixed"], name=layer),
        helper.make_node("GlobalAveragePool", ["mixed"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["scores"]),
    ]
    weights = {"weights": np.float32(np.eye(3) if mixing is None else mixing).reshape(3, 3, 1, 1)}
    return make_model(nodes, [port("image", [batch, 3, 8, 8])], [port("scores", [batch, 3])], weights)


def write_colours(folder, count=30, mislabelled=6, seed=0):
    """Images for colour_classifier, in order of name. The first few have wrong labels."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    labels = []
    for index in range(count):
        pixels = random.integers(0, 100, (8, 8, 3), dtype=np.uint8)
        pixels[..., index % 3] += 150
        Image.fromarray(pixels).save(folder / f"{index:03}.png")
        labels.append(f"{index:03}.png {(index + (index < mislabelled)) % 3}\n")
    (folder / "labels.txt").write_text("".join(labels))
    return folder


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def open_to_others(folder):
    """What another user could read, of a folder and all that it holds."""
    return {
        str(path.relative_to(folder)) for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o77
    }


def snapshot(folder):
    """Every file under a folder, hidden ones too, with its contents."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


COMMANDS = [
    "sweep",
    "init",
    "doctor",
    "completion",
    "manual",
    "report",
    "compare",
    "cache",
    "inspect",
    "quantize",
    "compile",
    "run",
    "validate",
    "eval",
    "bench",
    "package",
    "devices",
    "operators",
]
