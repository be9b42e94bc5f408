"""Draws detections on a picture."""

from __future__ import annotations

import colorsys

import cv2
import numpy as np

from edgepost.detections import Detections, rotated_corners
from edgepost.sinks.base import Result
from edgepost.types import Array, Size

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034  # steps of this keep neighbouring classes' hues apart
_FAR = 1 << 24
_COCO_KEYPOINTS = 17
# Chains of keypoints: the face, from wrist to wrist, from ankle to ankle, the flanks.
_COCO_LIMBS = (
    (3, 1, 0, 2, 4),
    (9, 7, 5, 6, 8, 10),
    (15, 13, 11, 12, 14, 16),
    (5, 11),
    (6, 12),
)


def annotate(result: Result, most_labels: int | None = None) -> Array:
    """Returns a copy of the picture with each detection drawn, the best labelled."""
    picture = result.picture().copy()
    thickness = max(1, round(sum(result.size) / 700))
    covered = np.zeros(result.size, bool)
    tags = []
    found = result.detections
    _tint_masks(picture, found)
    _draw_keypoints(picture, found, thickness)
    turned = None if found.xywhr is None else rotated_corners(found.xywhr)
    for index, (xyxy, score, class_id, name) in enumerate(result.rows()):
        left, top, right, bottom = map(round, xyxy)
        colour = _colour(class_id)
        if turned is None:
            cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
        else:
            outline = turned[index].round().clip(-_FAR, _FAR).astype(np.int32)
            cv2.polylines(picture, [outline], True, colour, thickness, cv2.LINE_AA)
        if most_labels is not None and index >= most_labels:
            continue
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


def _tint_masks(picture: Array, found: Detections) -> None:
    patches = found.mask_logits.patches() if found.mask_logits else ()
    for (window, inside), class_id in zip(patches, found.class_id.tolist()):
        pixels = picture[window]
        pixels[inside] = (pixels[inside] + np.array(_colour(class_id))) / 2


def _draw_keypoints(picture: Array, found: Detections, thickness: int) -> None:
    if found.keypoints is None:
        return
    limbs = _COCO_LIMBS if found.keypoints.shape[1] == _COCO_KEYPOINTS else ()
    for points, class_id in zip(found.keypoints.tolist(), found.class_id.tolist()):
        visible = {
            index: (round(x), round(y))
            for index, (x, y, confidence) in enumerate(points)
            if confidence > 0.5
        }
        for limb in limbs:
            for one, other in zip(limb, limb[1:]):
                if one in visible and other in visible:
                    ends = visible[one], visible[other]
                    cv2.line(picture, *ends, _colour(class_id), thickness, cv2.LINE_AA)
        for index, point in visible.items():
            radius = 2 * thickness
            cv2.circle(picture, point, radius, _colour(index), cv2.FILLED, cv2.LINE_AA)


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
