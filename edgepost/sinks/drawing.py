"""Draws detections on a picture."""

from __future__ import annotations

import colorsys

import cv2

from edgepost.sinks.base import Result
from edgepost.types import Array

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034  # steps of this keep neighbouring classes' hues apart


def annotate(result: Result) -> Array:
    """Returns a copy of the picture with a labelled box per detection."""
    picture = result.picture().copy()
    thickness = max(1, round(sum(result.size) / 700))
    scale, weight = 0.25 + 0.2 * thickness, max(1, thickness - 1)
    # The best box is drawn last, on top.
    for xyxy, score, class_id, name in reversed(list(result.rows())):
        left, top, right, bottom = map(round, xyxy)
        colour = _colour(class_id)
        cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
        label = f"{name} {score:.2f}"
        (width, height), descent = cv2.getTextSize(label, _FONT, scale, weight)
        x = max(0, min(left, result.size[1] - width))
        y = max(top, height + 2 * descent)
        cv2.rectangle(
            picture, (x, y - height - 2 * descent), (x + width, y), colour, -1
        )
        origin = x, y - descent
        cv2.putText(
            picture, label, origin, _FONT, scale, (0, 0, 0), weight, cv2.LINE_AA
        )
    return picture


def _colour(class_id: int) -> tuple[float, ...]:
    hue = (0.3 + class_id * _GOLDEN_RATIO) % 1
    return colorsys.hsv_to_rgb(hue, 0.6, 255)[::-1]
