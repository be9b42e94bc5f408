"""Layouts as plain data: YAML files, and the `layout` key of a recording."""

from __future__ import annotations

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from edgepost.documents import check_version, read_document
from edgepost.errors import EdgepostError, InputError
from edgepost.files import accessing
from edgepost.layout.model import Feed, Field, Layout, Level, Prototypes
from edgepost.layout.names import listed_names
from edgepost.layout.tensors import Packing, TensorSpec
from edgepost.types import PathLike

FORMAT_VERSION = 1


def save_layout(layout: Layout, path: PathLike) -> None:
    """Writes a layout as YAML."""
    text = yaml.safe_dump(
        layout_to_data(layout),
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
    )
    with accessing("write", Path(path)):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")


def load_layout(path: PathLike) -> Layout:
    """Reads a layout from YAML."""
    return layout_from_data(read_document(Path(path)), str(path))


def layout_beside(model: Path) -> Path:
    """Returns where a model's layout file is looked for: its own, or the shared."""
    own = own_layout_file(model)
    return own if own.is_file() else shared_layout_file(model)


def own_layout_file(model: Path) -> Path:
    """Returns X.rknn.layout.yaml, which X.rknn does not share with X.onnx."""
    return model.with_name(f"{model.name}.layout.yaml")


def shared_layout_file(model: Path) -> Path:
    return model.with_suffix(".layout.yaml")


def layout_to_data(layout: Layout) -> Any:
    """Returns the layout as dicts, lists, numbers and text."""
    data = asdict(layout, dict_factory=_without_blanks)
    return json.loads(json.dumps({"version": FORMAT_VERSION, **data}))


def layout_from_data(data: Any, origin: str) -> Layout:
    """Builds a layout from plain data; `origin` names it in messages."""
    if not isinstance(data, dict) or "version" not in data:
        raise InputError(
            f"{origin} is not a layout: it has no version. edgepost inspect "
            "--write-layout writes one to start from."
        )
    check_version(data["version"], FORMAT_VERSION, f"The layout in {origin}")
    try:
        built = {
            "tensors": tuple(_tensor(**tensor) for tensor in data["tensors"]),
            "levels": tuple(_level(**level) for level in data["levels"]),
            "names": listed_names(data["names"], "names"),
            "input_size": data.get("input_size"),
            "prototypes": data.get("prototypes") and Prototypes(**data["prototypes"]),
            "feed": Feed(**data.get("feed", {})),
        }
        return Layout(**{k: v for k, v in {**data, **built}.items() if k != "version"})
    except KeyError as error:
        raise InputError(f"The layout in {origin} has no {error} key.") from None
    except (TypeError, EdgepostError) as error:
        cause = re.sub(
            r".*unexpected keyword argument", "it has the unknown key", str(error)
        )
        raise InputError(f"The layout in {origin} is not valid: {cause}") from None


def _tensor(packing: Any = None, **spec: Any) -> TensorSpec:
    return TensorSpec(**spec, packing=packing and Packing(**packing))


def _level(stride: int | None = None, anchors: Any = (), **fields: Any) -> Level:
    built = {role: Field(**field) for role, field in fields.items()}
    return Level(stride, anchors=anchors, **built)


def _without_blanks(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in entries if value not in (None, ())}
