"""Serves a user's box decoder to the program, over a socket.

For each image, the program sends a header of int64 values: the number of values that follow, the number of
outputs, and each output's rank and shape. The outputs follow, as float32. The reply is a uint32 count, and
that many `PROPOSAL` records.
"""

from __future__ import annotations

import math
import secrets
import select
import socket
import struct
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from edgewise._errors import InvalidError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Decoder = Callable[[list["NDArray[Any]"]], tuple["ArrayLike", "ArrayLike", "ArrayLike"]]

PROPOSAL = [("box", "f4", 4), ("score", "f4"), ("class", "i4")]
MAX_CLASSES = 1 << 20


def new_name() -> str:
    """A unique decoder name. A function cannot be hashed, so its scores must never come from the cache."""
    return f"python:{secrets.token_hex(8)}"


def serve(decode: Decoder, connection: socket.socket, process: subprocess.Popen[bytes]) -> None:
    # The program's children may keep the socket open after the program exits, so poll the process.
    with suppress(_ProgramExited):
        while process.poll() is None:
            if select.select([connection], [], [], 0.1)[0]:
                reply = _proposals(decode(_outputs(connection)))
                with suppress(ConnectionError):
                    connection.sendall(reply)


class _ProgramExited(Exception):
    """The program has ended."""


def _receive(connection: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    with suppress(ConnectionError):
        while rest and (count := connection.recv_into(rest)):
            rest = rest[count:]
    if rest:
        raise _ProgramExited
    return data


def _outputs(connection: socket.socket) -> list[NDArray[Any]]:
    import numpy as np

    (length,) = struct.unpack("q", _receive(connection, 8))
    layout = iter(struct.unpack(f"{length}q", _receive(connection, 8 * length)))
    shapes = [[next(layout) for _ in range(next(layout))] for _ in range(next(layout))]
    return [
        np.frombuffer(_receive(connection, 4 * math.prod(shape)), np.float32).reshape(shape)
        for shape in shapes
    ]


def _proposals(found: Any) -> bytes:
    import numpy as np

    expected = "the decoder must return boxes (Nx4), scores (N) and classes (N)"
    if not isinstance(found, tuple | list) or len(found) != 3:
        raise InvalidError(f"{expected}, but returned a {type(found).__name__}")
    boxes, scores, classes = map(np.asarray, found)
    count = scores.size
    if (
        scores.shape != (count,)
        or classes.shape != (count,)
        or (boxes.shape != (count, 4) and count + boxes.size)
    ):
        raise InvalidError(
            f"{expected}, but their shapes are {boxes.shape}, {scores.shape} and {classes.shape}"
        )
    if not np.all((classes >= 0) & (classes < MAX_CLASSES) & (classes % 1 == 0)):
        raise InvalidError("the decoder's classes must be whole numbers, counted from 0")
    proposals = np.empty(count, PROPOSAL)
    proposals["box"], proposals["score"], proposals["class"] = boxes.reshape(-1, 4), scores, classes
    return struct.pack("I", count) + proposals.tobytes()
