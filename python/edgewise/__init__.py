"""Takes a trained network to an edge device, and says which version of it to ship.

Each function runs the command of its name, and returns that command's JSON. Keywords are its flags:
`max_drop=0.5` is `--max-drop 0.5`.
"""

from edgewise._commands import bench, compile, evaluate, inspect, quantize, sweep
from edgewise._errors import DeviceError, Error, InvalidError, UnsupportedError
from edgewise._program import Results
from edgewise._samples import Batches
from edgewise._session import Port, Session

__all__ = [
    "Batches",
    "DeviceError",
    "Error",
    "InvalidError",
    "Port",
    "Results",
    "Session",
    "UnsupportedError",
    "bench",
    "compile",
    "evaluate",
    "inspect",
    "quantize",
    "sweep",
]


def __getattr__(name: str) -> str:
    """Looks up the version on demand, because the lookup would slow every start of the command."""
    if name != "__version__":
        raise AttributeError(f"module 'edgewise' has no attribute '{name}'")
    from importlib.metadata import version

    return version("edgewise")
