"""Inference in this process."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from edgewise import _commands
from edgewise._errors import InvalidError
from edgewise._program import as_flags, is_path
from edgewise._samples import as_array
from edgewise._scratch import scratch_folder

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

COMPILE_OPTIONS = ("example", "shape", "const", "outputs")
PLAN_MAGIC = b"\x89EWP\r\n\x1a\n"


class Port(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]


def _is_plan_file(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(PLAN_MAGIC)) == PLAN_MAGIC
    return False


class Session:
    """Runs a plan, given as a .ewp file or as bytes. Any other model is compiled first.

    `options` are those of the C API, such as `threads=4` or `backend="opencl"`, and for compiling, `example`,
    `shape`, `const` and `outputs`. A session runs one inference at a time: clone() it for each thread.
    """

    def __init__(self, model: _commands.Model | bytes | bytearray | memoryview, **options: Any) -> None:
        from edgewise._native import Context, Plan

        to_compile = {name: options.pop(name) for name in COMPILE_OPTIONS if name in options}
        model = bytes(model) if isinstance(model, bytearray | memoryview) else model
        is_plan = isinstance(model, bytes) or (is_path(model) and _is_plan_file(model))
        if is_plan and to_compile:
            raise InvalidError(f"a plan is compiled already, so {', '.join(to_compile)} cannot apply to it")
        if is_plan:
            self._plan = (
                Plan.from_memory(model) if isinstance(model, bytes) else Plan.open(os.fsencode(model))
            )
        else:
            with scratch_folder() as folder:
                _commands.compile(model, folder / "plan.ewp", **to_compile)
                self._plan = Plan.from_memory((folder / "plan.ewp").read_bytes())
        self.inputs = [Port(name, dtype, tuple(shape)) for name, dtype, shape in self._plan.inputs()]
        self.outputs = [Port(name, dtype, tuple(shape)) for name, dtype, shape in self._plan.outputs()]
        self._options = list(as_flags({name: value for name, value in options.items() if value is not False}))
        self._context = Context(self._plan, self._options)

    def __repr__(self) -> str:
        return f"<edgewise.Session: {self._context.describe()}>"

    def clone(self) -> Session:
        """A second session that can run concurrently. On the CPU, the two share their weights."""
        other = copy.copy(self)
        other._context = type(self._context)(self._plan, self._options)
        return other

    def run(self, *inputs: ArrayLike | Mapping[str, ArrayLike]) -> list[NDArray[Any]]:
        """Takes arrays in the model's order, or one dict of them. Releases the GIL while it runs."""
        import numpy as np

        names = [port.name for port in self.inputs]
        if len(inputs) == 1 and isinstance(named := inputs[0], Mapping):
            if set(named) != set(names):
                raise InvalidError(f"the model's inputs are {names}, and not {list(named)}")
            inputs = tuple(named[name] for name in names)
        if len(inputs) != len(names):
            raise InvalidError(f"the model's inputs are {names}, and {len(inputs)} were given")
        arrays = [as_array(value) for value in inputs]
        for port, array in zip(self.inputs, arrays, strict=True):
            if array.dtype != port.dtype or array.shape != port.shape:
                raise InvalidError(
                    f"input '{port.name}' is {port.dtype} {port.shape}, and not {array.dtype} {array.shape}"
                )
        outputs = [np.empty(port.shape, port.dtype) for port in self.outputs]
        self._context.run([np.ascontiguousarray(array) for array in arrays], outputs)
        return outputs
