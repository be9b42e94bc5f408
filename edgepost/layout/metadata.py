"""What Ultralytics writes into an ONNX file, or into metadata.yaml beside a model."""

from __future__ import annotations

import ast
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, TypeVar

from edgepost import checks
from edgepost.documents import read_document
from edgepost.errors import EdgepostError, InputError
from edgepost.layout.names import listed_names
from edgepost.types import PathLike, Size

Value = TypeVar("Value")

FILE_NAME = "metadata.yaml"


@dataclass(frozen=True)
class Metadata:
    """It may describe the graph before it was cut, so it never overrules tensors."""

    names: tuple[str, ...] = ()
    family: str | None = None
    task: str | None = None
    end2end: bool | None = None
    keypoint_shape: Size | None = None
    input_size: Size | None = None
    largest_stride: int | None = None


def read_metadata(source: Metadata | Mapping[str, Any] | PathLike | None) -> Metadata:
    """Takes a model's properties, or the path of a file that holds them."""
    if isinstance(source, Metadata):
        return source
    if not isinstance(source, (str, os.PathLike)):
        return _parse(source or {})
    keys = read_document(Path(source)) or {}
    if not isinstance(keys, dict):
        raise InputError(f"{source} is not metadata: expected keys such as `names`.")
    if "names" in keys:  # in a file that people edit, a slip must not pass unnoticed
        listed_names(keys["names"], str(source))
    return _parse(keys)


def metadata_of(model: Path, properties: Mapping[str, Any] | None = None) -> Metadata:
    """Returns a model's own properties, or else those of the file beside it."""
    own, beside = read_metadata(properties), model.with_name(FILE_NAME)
    return own if own.names or not beside.is_file() else read_metadata(beside)


def _parse(keys: Mapping[str, Any]) -> Metadata:
    def entry(key: str, check: Callable[[Any], Value]) -> Value | None:
        """ONNX properties are Python text. Other exporters may store anything."""
        with suppress(KeyError, SyntaxError, TypeError, ValueError, EdgepostError):
            value = keys[key]
            return check(ast.literal_eval(value) if isinstance(value, str) else value)
        return None

    family = re.search(r"\byolo(v10|26)(?!\d)", str(keys.get("description")).lower())
    return Metadata(
        entry("names", lambda names: listed_names(names, "The metadata")) or (),
        family[0] if family else None,
        str(keys["task"]).lower() if "task" in keys else None,
        entry("end2end", {False: False, True: True}.__getitem__),
        entry("kpt_shape", lambda shape: checks.size("kpt_shape", shape)),
        entry("imgsz", lambda size: checks.size("imgsz", size)),
        entry("stride", lambda stride: checks.whole_number("stride", stride, 1, 256)),
    )
