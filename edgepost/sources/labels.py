"""Reads a picture's labelled objects from a YOLO label file."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgepost.errors import InputError
from edgepost.files import read_text
from edgepost.types import Array, Size

_BOX_VALUES = 4
_SLACK = 0.05  # labelling tools let a box overhang a little


class Label(NamedTuple):
    """One object, in fractions of its picture. A rotated box is a polygon.

    Attributes:
        class_id: Counted from 0.
        box: Centre and size.
        polygon: x and y; (points, 2).
        keypoints: x, y and a visibility that is 0 where there is no label; (K, 3).
    """

    class_id: int
    box: Array
    polygon: Array | None = None
    keypoints: Array | None = None


def under_labels(path: Path) -> Path | None:
    """Returns the same path with labels/ in place of the last images/."""
    head, images, tail = f"{path.absolute().as_posix()}/".rpartition("/images/")
    return Path(f"{head}/labels/{tail}") if images else None


def label_file(picture: Path) -> Path | None:
    """Looks under labels/ in place of the last images/, and beside the picture."""
    beside = picture.absolute().with_suffix(".txt")
    places = filter(None, [under_labels(beside), beside])
    files = (place.with_suffix(end) for place in places for end in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def read_labels(path: Path) -> Array:
    """Returns rows of class, centre and size, as fractions of the picture."""
    rows = [[label.class_id, *label.box] for label in read_objects(path)]
    return np.array(rows, float).reshape(-1, 1 + _BOX_VALUES)


def read_objects(path: Path, keypoint_shape: Size | None = None) -> list[Label]:
    """Returns the labels in a file. A line that is repeated counts once."""
    labels: dict[tuple[float, ...], Label] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if values := tuple(map(float, line.split())):
                labels[values] = _label(values[0], np.array(values[1:]), keypoint_shape)
        except ValueError:
            rest = "or a polygon"
            if keypoint_shape:
                rest = "and {} keypoints of {} values".format(*keypoint_shape)
            raise InputError(
                f"Line {number} of {path} is not a label: expected a class number, and "
                f"then a centre and size, {rest}, as fractions of the picture."
            ) from None
    return [*labels.values()]


def _label(class_id: float, values: Array, keypoint_shape: Size | None) -> Label:
    if not (class_id >= 0 and class_id.is_integer() and np.isfinite(values).all()):
        raise ValueError
    box, rest = values[:_BOX_VALUES], values[_BOX_VALUES:]
    polygon = keypoints = None
    if len(rest) > 1:  # a saved prediction ends in its score
        if keypoint_shape or _has_visibilities(rest):
            keypoints = _with_visibility(rest.reshape(keypoint_shape or (-1, 3)))
        else:
            polygon = values.reshape(-1, 2)
            low, high = polygon.min(axis=0), polygon.max(axis=0)
            box = np.concatenate([(low + high) / 2, high - low])
    is_fraction = len(box) == _BOX_VALUES and (np.abs(box - 0.5) <= 0.5 + _SLACK).all()
    if not is_fraction or box[2:].min() < 0:
        raise ValueError
    return Label(int(class_id), box, polygon, keypoints)


def _has_visibilities(values: Array) -> bool:
    """Tells keypoints from a polygon, whose points may lie at 0 or 1 too."""
    flags = set(values[2::3].tolist())
    fits = len(values) % 3 == 0 and flags <= {0, 1, 2}
    return fits and (2 in flags or len(values) % 2 == 1)


def _with_visibility(points: Array) -> Array:
    if points.shape[1] == 3:
        return points
    return np.column_stack([points, (points >= 0).all(axis=1)])
