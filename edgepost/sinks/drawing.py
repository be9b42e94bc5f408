"""Draws detections on a picture."""

from __future__ import annotations

import colorsys

import cv2
import numpy as np

from edgepost.sinks.base import Result
from edgepost.types import Array, Size

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034  # steps of this keep neighbouring classes' hues apart


def annotate(result: Result) -> Array:
    """Returns a copy of the picture with a labelled box per detection."""
    picture = result.picture().copy()
    thickness = max(1, round(sum(result.size) / 700))
    covered = np.zeros(result.size, bool)
    tags = []
    for xyxy, score, class_id, name in result.rows():
        left, top, right, bottom = map(round, xyxy)
        colour = _colour(class_id)
        cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
        tag = _tag(f"{name} {score:.2f}", colour, thickness)
        tag = tag[: result.size[0], : result.size[1]]
        above, below = (
            _place(tag, left, y, result.size) for y in (top - len(tag), bottom)
        )
        place = below if covered[above].any() and not covered[below].any() else above
        covered[place] = True
        tags.append((place, tag))
    for place, tag in reversed(tags):  # the best on top
        picture[place] = tag
    return picture


def _tag(text: str, colour: tuple[float, ...], thickness: int) -> Array:
    scale, weight = 0.25 + 0.2 * thickness, max(1, thickness - 1)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    margin = 2 * thickness + 1
    tag = np.full((height + 2 * margin, width + 2 * margin, 3), colour, np.uint8)
    origin = margin, margin + height - 1
    cv2.putText(tag, text, origin, _FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)
    return tag


def _place(tag: Array, left: int, top: int, size: Size) -> tuple[slice, slice]:
    """Returns the tag's rows and columns, moved inside the picture."""
    height, width = tag.shape[:2]
    top, left = max(0, min(top, size[0] - height)), max(0, min(left, size[1] - width))
    return slice(top, top + height), slice(left, left + width)


def _colour(class_id: int) -> tuple[float, ...]:
    hue = (0.3 + class_id * _GOLDEN_RATIO) % 1
    return colorsys.hsv_to_rgb(hue, 0.6, 255)[::-1]
