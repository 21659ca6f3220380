"""Runs the edgewise program that is bundled in the package."""

import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from edgewise import _decoder
from edgewise._errors import error_of

PROGRAM = Path(__file__).with_name("programs") / "edgewise"

Reword = Callable[[str], str]


class Results(dict[str, Any]):
    """A command's JSON. `passed` is false if the command missed a threshold or a budget."""

    passed: bool = True


def environment() -> dict[str, str]:
    """The program runs this interpreter to read Arrow or Parquet files, and to use a Ray cluster."""
    return {"EDGEWISE_PYTHON": sys.executable, **os.environ}


def die_with_parent() -> None:
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _texts(value: Any, separator: str) -> list[str]:
    """A flag's values. A list of numbers is joined into one value; any other list repeats the flag."""
    if hasattr(value, "tolist"):
        value = value.reshape(-1).tolist()
    if isinstance(value, Mapping):
        return [f"{name}={','.join(_texts(part, separator))}" for name, part in value.items()]
    if is_path(value):
        return [os.fsdecode(value)]
    if not isinstance(value, Iterable):
        return [str(value).lower() if isinstance(value, bool) else str(value)]
    parts = list(value)
    texts = [text for part in parts for text in _texts(part, separator)]
    return (
        [separator.join(texts)] if all(isinstance(part, int | float) for part in parts) and parts else texts
    )


def as_flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Yields NAME=VALUE or NAME for each option, without leading dashes."""
    for keyword, value in options.items():
        name = keyword.replace("_", "-")
        if value is True:
            yield name
        elif value is not None:
            yield from (f"{name}={text}" for text in _texts(value, "x" if name == "shape" else ","))


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.send_signal(signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()
    process.wait()


def run(command: str, operands: Iterable[str], options: Mapping[str, Any], reword: Reword = str) -> Results:
    """Progress goes to stderr. Any exception, including KeyboardInterrupt, stops the program.

    `reword` is applied to the text of the results and of an error.
    """
    decode = options["decoder"] if callable(options.get("decoder")) else None
    if decode:
        options = {**options, "decoder": _decoder.new_name()}
    argv = [str(PROGRAM), command, *(f"./{o}" if o.startswith("-") else o for o in operands)]
    argv += ["--json", *(f"--{flag}" for flag in as_flags(options))]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edgewise-")))
        ours, theirs = map(stack.enter_context, socket.socketpair())
        variables = environment() | {"EDGEWISE_ERROR_FILE": str(folder / "error")}
        if decode:
            variables["EDGEWISE_DECODER_SOCKET"] = str(theirs.fileno())
        output = stack.enter_context((folder / "results").open("wb"))
        process = subprocess.Popen(
            argv, stdout=output, env=variables, pass_fds=[theirs.fileno()] if decode else []
        )
        stack.callback(_stop, process)
        theirs.close()
        if decode:
            _decoder.serve(decode, ours, process)
        return _outcome(process.wait(), folder, reword)


def _outcome(status: int, folder: Path, reword: Reword) -> Results:
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    if status < 0:
        raise error_of(4, f"edgewise was ended by signal {-status}")
    text = reword((folder / "results").read_text("utf-8", "replace"))
    results = Results(json.loads(text) if text.startswith("{") else {})
    results.passed = status == 0
    if status in (0, 1) and results:
        return results
    error = error_of(
        status, reword(error_in(folder / "error")) or f"edgewise gave no results, and status {status}"
    )
    error.results = results or None
    raise error


def error_in(file: Path) -> str:
    return str(json.loads(file.read_bytes())["error"]["message"]) if file.exists() else ""
