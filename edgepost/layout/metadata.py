"""What Ultralytics or `convert` writes into a model, or into metadata.yaml."""

from __future__ import annotations

import ast
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, Mapping, TypeVar

from edgepost import checks
from edgepost.documents import read_document
from edgepost.errors import EdgepostError, InputError
from edgepost.layout.families.traits import FAMILIES
from edgepost.layout.model import Anchors, Layout, anchor_pairs
from edgepost.layout.names import listed_names
from edgepost.layout.storage import layout_from_data
from edgepost.types import PathLike, Size

Value = TypeVar("Value")

FILE_NAME = "metadata.yaml"
LAYOUT_KEY = "edgepost_layout"

_LONGEST_LITERAL = 1 << 18  # 10,000 names; parsing takes 500 bytes a character
_JUNK = (KeyError, MemoryError, RecursionError, SyntaxError, TypeError, ValueError)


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
    anchors: tuple[Anchors, ...] = ()
    layout: Layout | None = None
    logits: bool | None = None

    @classmethod
    def of(cls, layout: Layout) -> Metadata:
        """Returns what a layout knows that its tensors do not show."""
        return _parse(_properties(layout))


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
    if properties and LAYOUT_KEY in properties:
        data = properties_in(properties[LAYOUT_KEY])
        layout = layout_from_data(data, str(model))
        return replace(Metadata.of(layout), layout=layout)
    if own.names or not beside.is_file():
        return own
    told = {key: value for key, value in vars(own).items() if value not in (None, ())}
    return replace(read_metadata(beside), **told)


def brief(layout: Layout, limit: int) -> str:
    """Returns a layout's metadata as JSON of under `limit` characters."""
    keys = _properties(layout)
    for left_out in ("", "names", "anchors"):
        keys.pop(left_out, None)
        if len(text := json.dumps(keys, separators=(",", ":"))) < limit:
            break
    return text


def properties_in(text: str) -> dict[str, Any]:
    """Reads a JSON object. Other exporters may have stored any text."""
    with suppress(*_JUNK):
        return dict(json.loads(text).items()) if text.startswith("{") else {}
    return {}


def _properties(layout: Layout) -> dict[str, Any]:
    anchors = [
        [round(side, 3) for pair in lv.anchors for side in pair] for lv in layout.levels
    ]
    keys = {
        "family": layout.family,
        "task": layout.task,
        "end2end": layout.end2end,
        "kpt_shape": layout.keypoint_shape,
        "anchors": anchors if anchors[0] and not layout.anchors_assumed else None,
        "names": layout.names,
    }
    return {key: value for key, value in keys.items() if value is not None}


def _parse(keys: Mapping[str, Any]) -> Metadata:
    def entry(key: str, check: Callable[[Any], Value]) -> Value | None:
        """ONNX properties are Python text. Other exporters may store anything."""
        with suppress(*_JUNK, EdgepostError):
            value = keys[key]
            if isinstance(value, str) and len(value) > _LONGEST_LITERAL:
                return None
            return check(ast.literal_eval(value) if isinstance(value, str) else value)
        return None

    described = re.search(r"\byolo(v10|26)(?!\d)", str(keys.get("description")).lower())
    family = described[0] if described else str(keys.get("family"))
    return Metadata(
        entry("names", lambda names: listed_names(names, "The metadata")) or (),
        family if family in FAMILIES else None,
        str(keys["task"]).lower() if "task" in keys else None,
        entry("end2end", {False: False, True: True}.__getitem__),
        entry("kpt_shape", lambda shape: checks.size("kpt_shape", shape)),
        entry("imgsz", lambda size: checks.size("imgsz", size)),
        entry("stride", lambda stride: checks.whole_number("stride", stride, 1, 256)),
        entry("anchors", lambda levels: tuple(map(anchor_pairs, levels))) or (),
    )
