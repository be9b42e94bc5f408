"""Reads a picture's labelled objects from a YOLO label file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from edgepost.errors import InputError
from edgepost.files import read_text
from edgepost.types import Array

_BOX_VALUES = 4
_SLACK = 0.05  # labelling tools let a box overhang a little


def label_file(picture: Path) -> Path | None:
    """Looks under labels/ in place of the last images/, and beside the picture."""
    beside = picture.absolute().with_suffix(".txt")
    head, images, tail = beside.as_posix().rpartition("/images/")
    places = [Path(f"{head}/labels/{tail}"), beside] if images else [beside]
    return next((place for place in places if place.is_file()), None)


def read_labels(path: Path) -> Array:
    """Returns rows of class, centre and size, as fractions of the picture."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if values := [*map(float, line.split())]:
                rows.append(_row(*values))
        except ValueError:
            raise InputError(
                f"Line {number} of {path} is not a label: expected a class number, and "
                "then a centre and size, or a polygon, as fractions of the picture."
            ) from None
    return np.array(rows).reshape(-1, 1 + _BOX_VALUES)


def _row(class_id: float, *values: float) -> list[float]:
    box = np.array(values)
    if len(box) > _BOX_VALUES + 1:
        points = box.reshape(-1, 2)
        low, high = points.min(axis=0), points.max(axis=0)
        box = np.concatenate([(low + high) / 2, high - low])
    box = box[:_BOX_VALUES]  # a saved prediction ends in its score
    is_fraction = len(box) == _BOX_VALUES and (np.abs(box - 0.5) <= 0.5 + _SLACK).all()
    if not (is_fraction and class_id >= 0 and class_id.is_integer()):
        raise ValueError
    return [class_id, *box]
