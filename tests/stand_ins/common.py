"""What the stand-ins for vendors' programs share. Each refuses what its original does, and computes its
outputs from the files that it is given. tests/e2e/support/vendors.py writes their settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

SETTINGS_FILE = Path(os.environ["STAND_IN"])
SETTINGS = json.loads(SETTINGS_FILE.read_text())


def parse_flags(with_values, switches, refuse):
    """Of the form `--name value`."""
    flags, words = {}, iter(sys.argv[1:])
    for word in words:
        if word not in with_values and word not in switches:
            refuse(f"unknown argument: {word}")
        flags[word] = word in switches or next(words)
    return flags


def session_of(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def dtype_of(port):
    return {"float": "float32", "double": "float64"}.get(name := port.type[len("tensor(") : -1], name)


def deliver(step, files):
    """Records the call and writes its files, unless the test has asked for a fault at this step."""
    journal = SETTINGS_FILE.with_suffix(".calls")
    is_first = not journal.exists() or f'"step": "{step}"' not in journal.read_text()
    with journal.open("a") as calls:
        print(json.dumps({"step": step, "arguments": sys.argv[1:]}), file=calls)
    fault = SETTINGS.get("fault") if SETTINGS.get("step") == step else None
    print(f"the stand-in is at its {step} step", flush=True)
    if fault == "hang":
        child = subprocess.Popen(["sleep", "600"])
        SETTINGS_FILE.with_suffix(".child").write_text(str(child.pid))
        child.wait()
    if fault == "crash":
        os.abort()
    # A stale tool leaves whatever its first run wrote.
    if fault == "nothing" or (fault == "stale" and not is_first):
        return
    for name, contents in files.items():
        data = contents.encode() if isinstance(contents, str) else contents
        Path(name).write_bytes(data[3 : len(data) // 2] if fault == "garbled" else data)
