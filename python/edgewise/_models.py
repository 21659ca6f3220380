"""Turns PyTorch's modules and timm's names into ONNX files."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import re
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgewise._errors import DeviceError, InvalidError, UnsupportedError
from edgewise._program import is_path

OPSET = 17


@dataclass
class Exported:
    path: Path
    preprocess: Path | None = None


def is_timm_name(model: object) -> bool:
    """False for an existing file, and for a name with a file extension, which is a mistyped path."""
    return (
        isinstance(model, str)
        and re.fullmatch(r"timm/[\w.-]+", model) is not None
        and not model.endswith((".onnx", ".ewp", ".yaml"))
        and not os.path.exists(model)
    )


def is_file_or_address(model: object) -> bool:
    return is_path(model) and not is_timm_name(model)


def export(model: Any, example: Any, folder: Path) -> Exported:
    torch = sys.modules.get("torch")
    if is_timm_name(model):
        name = model.removeprefix("timm/")
        model = _from_timm(name)
    elif torch and isinstance(model, torch.nn.Module):
        name = type(model).__name__
    else:
        raise InvalidError(
            f"a model is a path, a torch.nn.Module or 'timm/NAME', and not a {type(model).__name__}"
        )
    # A timm model carries its input size and preprocessing.
    timm_config = getattr(model, "pretrained_cfg", None)
    if example is None and not timm_config:
        raise InvalidError("a torch.nn.Module needs an input to trace it with (give one as example=)")
    if example is None and timm_config:
        example = _require("torch").zeros(1, *timm_config["input_size"])

    folder.mkdir(parents=True, exist_ok=True)
    exported = Exported(folder / f"{name}.onnx")
    _write_onnx(model, example, exported.path)
    if timm_config:
        exported.preprocess = folder / f"{name}.json"
        exported.preprocess.write_text(json.dumps({"pretrained_cfg": timm_config}, default=str))
    return exported


def _require(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise UnsupportedError(f"this model needs {package} (pip install {package})") from error


def _from_timm(name: str) -> Any:
    timm = _require("timm")
    if not timm.is_model(name):
        raise InvalidError(f"timm has no model '{name}' (timm.list_pretrained() gives their names)")
    try:
        return timm.create_model(name, pretrained=True).eval()
    except (OSError, RuntimeError) as error:
        raise DeviceError(f"cannot fetch timm/{name}: {error}") from error


def _write_onnx(model: Any, example: Any, path: Path) -> None:
    """Inputs are named after the parameters of forward(), so that samples and sessions can name them."""
    torch = _require("torch")
    _require("onnx")
    keywords = example if isinstance(example, Mapping) else {}
    positional = () if keywords else example if isinstance(example, tuple | list) else (example,)
    try:
        bound = inspect.signature(model.forward).bind(*positional, **keywords).arguments
    except TypeError as error:
        raise InvalidError(
            f"the example does not match the signature of {path.stem}.forward(): {error}"
        ) from error

    def as_tensor(value: Any) -> Any:
        return torch.as_tensor(value) if hasattr(value, "__array__") else value

    modes = [(module, module.training) for module in model.modules()]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            # The dynamo exporter needs another package, and takes several times as long.
            torch.onnx.export(
                model,
                tuple(map(as_tensor, positional)),
                str(path),
                kwargs={name: as_tensor(value) for name, value in keywords.items()},
                input_names=[name for name, value in bound.items() if hasattr(value, "__array__")],
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        raise UnsupportedError(f"PyTorch cannot export {path.stem}: {error}") from error
    finally:
        for module, mode in modes:  # the exporter gives every submodule the root's training mode
            module.training = mode
