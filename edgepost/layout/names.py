"""Class names: the defaults, and the label files that users bring."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterable, Mapping, Union

from edgepost.documents import read_document
from edgepost.errors import FindingError, InputError
from edgepost.files import PACKAGE, read_text
from edgepost.layout.model import Layout
from edgepost.types import PathLike

Names = Union[Iterable[str], Mapping[int, str], PathLike]

# Rows that name their class do not show how many classes there are.
_UNCOUNTED_CLASSES = 1000
_NUMBERED_LINE = re.compile(r"(\d{1,9})(?:\s*[:,.]\s*|\s+)(\S.*)")


@lru_cache(maxsize=64)
def default_names(count: int | None) -> tuple[str, ...]:
    """Returns COCO's names for 80 classes, and numbered ones otherwise."""
    if count == 80:
        return load_names(PACKAGE / "layout" / "coco.txt")
    return numbered_names(count or _UNCOUNTED_CLASSES)


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"class{index}" for index in range(count))


def read_names(names: Names) -> tuple[str, ...]:
    """Returns the names in a list, an id-to-name mapping or a file."""
    if isinstance(names, (str, os.PathLike)):
        return load_names(Path(names))
    return listed_names(names, "names")


def renamed(layout: Layout, names: tuple[str, ...], origin: object) -> Layout:
    """Gives a layout the names that were read from `origin`, if they fit."""
    count = len(layout.names)
    if not names or (len(names) != count and not layout.levels[0].class_id):
        shown = origin if isinstance(origin, (str, os.PathLike)) else "names"
        raise FindingError(
            "class-count-mismatch",
            f"{shown} holds {len(names)} class name(s), but the model has {count} "
            "classes.",
            "Give the names that it was trained with, one per class, with no heading "
            "and no background class.",
            layout,
        )
    return replace(layout, names=names)


def load_names(path: Path) -> tuple[str, ...]:
    """Reads a name per line, or the `names` of a YAML or JSON file."""
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return listed_names(_parse_lines(read_text(path)), str(path))
    parsed = read_document(path)
    if isinstance(parsed, dict):
        parsed = parsed.get("names", parsed)
    return listed_names(parsed, str(path))


def listed_names(names: Any, origin: str) -> tuple[str, ...]:
    """Puts a list or an id-to-name mapping in class order."""
    if isinstance(names, Mapping):
        by_id = {str(key).strip(): name for key, name in names.items()}
        for index in range(len(names)):
            if str(index) not in by_id:
                raise InputError(
                    f"{origin} has no name for class {index}. Expected a list of "
                    "names, or names numbered from 0 without gaps."
                )
        names = [by_id[str(index)] for index in range(len(names))]
    if isinstance(names, (str, set)) or not isinstance(names, Iterable):
        raise InputError(f"{origin} holds no list of class names.")
    listed = list(names)
    for index, name in enumerate(listed):
        if not isinstance(name, (str, int)) or not str(name).strip():
            raise InputError(f"{origin} has no plain text as name of class {index}.")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]", str(name).strip()):
            raise InputError(
                f"{origin} has control characters in the name of class {index}. "
                "Save it as plain UTF-8 text."
            )
    return tuple(" ".join(str(name).split()) for name in listed)


def _parse_lines(text: str) -> list[str]:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    matches = map(_NUMBERED_LINE.fullmatch, lines)
    by_number = {int(match[1]): match[2] for match in matches if match}
    first = 0 if 0 in by_number else 1
    names = [by_number.get(first + index, "") for index in range(len(lines))]
    # In "1 euro", "2 euro" the numbers belong to the names.
    numbered = all(names) and (first == 0 or len(set(names)) == len(names))
    return names if numbered else lines
