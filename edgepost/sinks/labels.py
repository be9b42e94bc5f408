"""Writes YOLO label files."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import numpy as np

from edgepost.detections import Detections, rotated_corners
from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.mark import is_stamped
from edgepost.sinks.base import Result
from edgepost.sinks.files import FrameNames, write_whole
from edgepost.types import Array, Size


class LabelSink:
    """Writes a file for each frame with detections, and never over the user's."""

    def __init__(self, folder: Path, with_scores: bool) -> None:
        self._folder, self._with_scores = folder, with_scores
        self._names = FrameNames()

    def write(self, result: Result) -> None:
        path = self._folder / f"{self._names.of(result.origin)}.txt"
        with accessing("write", path):
            self._folder.mkdir(parents=True, exist_ok=True)
            if path.exists() and not is_stamped(path):
                raise InputError(
                    f"--save-txt would overwrite {path}, which edgepost did not write "
                    "or which has been edited. Name another folder."
                )
            path.unlink(missing_ok=True)
            if len(result.detections):
                write_whole(path, "".join(self._lines(result)).encode())

    def close(self) -> None:
        pass

    def _lines(self, result: Result) -> Iterator[str]:
        found = result.detections
        for index, shape in enumerate(_shapes(found, result.size)):
            values = shape.ravel().tolist()
            values += [found.confidence[index]] if self._with_scores else []
            words = [found.class_id[index], *(f"{value:g}" for value in values)]
            yield " ".join(map(str, words)) + "\n"


def _shapes(found: Detections, size: Size) -> Iterator[Array] | Array:
    """Gives what follows each class number, as fractions of the picture."""
    whole = np.array(size[::-1])
    corners = found.xyxy.reshape(-1, 2, 2) / whole
    if found.xywhr is not None:
        return (rotated_corners(found.xywhr) / whole).clip(0, 1)
    if found.mask_logits:
        return (
            _polygon([outline / whole for outline in outlines], box)
            for outlines, box in zip(found.mask_logits.polygons(), corners)
        )
    columns = [corners.mean(axis=1), corners[:, 1] - corners[:, 0]]
    if found.keypoints is not None:
        columns.append((found.keypoints / [*whole, 1]).reshape(len(found), -1))
    return np.hstack(columns)


def _polygon(outlines: list[Array], box: Array) -> Array:
    """Joins a mask's pieces by lines that are walked there and back."""
    outlines = [outline for outline in outlines if len(outline) > 2]
    if not outlines:
        (left, top), (right, bottom) = box
        return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    first, *others = outlines
    loops = [part for each in others for part in (first[:1], each, each[:1])]
    return np.concatenate([first, *loops])
