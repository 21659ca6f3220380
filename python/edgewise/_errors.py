"""One exception for each of the program's error exit statuses."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn


class Error(Exception):
    """`results` holds the command's partial results, such as the rows of the devices that worked."""

    status = 4
    results: dict[str, Any] | None = None


class InvalidError(Error, ValueError):
    """Wrong usage or bad input."""

    status = 2


class UnsupportedError(Error):
    """A valid model that uses something unsupported."""

    status = 3


class DeviceError(Error):
    """A device, an external tool or the system failed."""


def error_of(status: int, message: str | bytes) -> Error:
    text = message.decode(errors="replace") if isinstance(message, bytes) else message
    return {2: InvalidError, 3: UnsupportedError}.get(status, DeviceError)(text)


def exit_after(work: Callable[..., None]) -> NoReturn:
    """Runs a helper module's main function. The program reports the last line of stderr as the error."""
    try:
        work(*sys.argv[1:])
    except Error as error:
        print(" ".join(str(error).split()), file=sys.stderr)
        sys.exit(error.status)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
