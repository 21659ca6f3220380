"""The commands, as functions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from edgewise import _models, _samples
from edgewise._errors import InvalidError
from edgewise._program import Results, is_path, run
from edgewise._scratch import scratch_folder

if TYPE_CHECKING:
    import torch

    from edgewise._decoder import Decoder

StrPath: TypeAlias = "str | os.PathLike[str]"
Model: TypeAlias = "StrPath | torch.nn.Module"
Data: TypeAlias = "StrPath | Iterable[Any] | torch.utils.data.Dataset[Any] | _samples.Batches"


def _call(
    command: str, models: Sequence[Any], example: Any, options: dict[str, Any], export_dir: Path | None = None
) -> Results:
    """Writes in-memory models and data to files, then runs the command on those files."""
    if example is not None and all(map(_models.is_file_or_address, models)):
        raise InvalidError("example= is for a torch.nn.Module (fix a file's sizes with shape=)")
    with ExitStack() as stack:
        scratch = cache(lambda: stack.enter_context(scratch_folder()))
        operands, preprocess = [], None
        for index, model in enumerate(models):
            if not _models.is_file_or_address(model):
                exported = _models.export(model, example, export_dir or scratch() / str(index))
                model, preprocess = exported.path, exported.preprocess
            operands.append(os.fsdecode(model))

        has_images = has_spooled = False
        has_pixels = bool(options.get("preprocess", preprocess))
        is_calibrated_on_data = options.get("calib") is options.get("data")
        for name in ("data", "calib"):
            if name == "calib" and is_calibrated_on_data:  # a generator can be read only once
                options[name] = options.get("data")
            elif is_path(options.get(name)):
                has_images = True
            elif options.get(name) is not None:
                label_key = options.pop("label_column", None) if name == "data" else None
                spooled = _samples.spool(
                    options[name], scratch() / name, name == "data", label_key, has_pixels
                )
                options[name], has_spooled = spooled.path, True
                has_images |= spooled.holds_images
                if spooled.has_boxes:
                    options.setdefault("class_ids", "id")
        if has_images:
            options.setdefault("preprocess", preprocess)
        reword = partial(_samples.replace_scratch_paths, scratch=scratch()) if has_spooled else str
        return run(command, operands, options, reword)


def inspect(*models: Model, example: Any = None, **options: Any) -> Results:
    """Describes each model, and checks whether a `target` supports it."""
    return _call("inspect", models, example, options)


def quantize(
    model: Model,
    recipe: str,
    output: StrPath,
    *,
    calib: Data | None = None,
    example: Any = None,
    **options: Any,
) -> Results:
    """Applies one post-training quantization recipe, and writes a standard ONNX file."""
    return _call(
        "quantize", [model], example, {"recipe": recipe, "output": output, "calib": calib, **options}
    )


def compile(model: Model, output: StrPath, *, example: Any = None, **options: Any) -> Results:
    """Writes a plan, or with `backend` a vendor's artifact."""
    return _call("compile", [model], example, {"output": output, **options})


def evaluate(
    model: Model, data: Data, *, decoder: str | Decoder | None = None, example: Any = None, **options: Any
) -> Results:
    """Measures a classifier's or a detector's accuracy, as `edgewise eval` does."""
    return _call("eval", [model], example, {"data": data, "decoder": decoder, **options})


def bench(*models: Model, example: Any = None, **options: Any) -> Results:
    """Measures each model's latency, load time and memory."""
    return _call("bench", models, example, options)


def sweep(
    model: Model,
    data: Data | None = None,
    *,
    calib: Data | None = None,
    output_dir: StrPath | None = None,
    decoder: str | Decoder | None = None,
    example: Any = None,
    **options: Any,
) -> Results:
    """Makes variants, measures each, and says which to ship. `model` may be a project file."""
    options |= {"data": data, "calib": calib, "output_dir": output_dir, "decoder": decoder}
    return _call("sweep", [model], example, options, export_dir=Path(output_dir or "out") / "exported")
