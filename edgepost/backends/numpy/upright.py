"""How upright boxes overlap."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from edgepost.types import Array

_CORNERS_TO_RECTANGLE = np.array(
    [[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]], np.float64
)
# Lanes are moved this many pixels apart; doubles keep the coordinates exact.
_LANE_SPACING = 2.0**20
_ROWS = struct.Struct("4d").iter_unpack  # what OpenCV converts quickest


class SmallNms:
    """OpenCV's greedy NMS, which costs little to call but much for each box."""

    def __init__(self, lanes: Array, iou: float) -> None:
        self.iou = np.float32(iou)
        # Rounded as OpenCV rounds an overlap, so that one of just `iou` is not above.
        self._limit = float(np.float32(1) - np.float32(1 - iou))
        self._shifts = np.zeros((len(lanes), 4))
        self._shifts[:, :2] = _LANE_SPACING
        self._shifts[:, 0] *= 1 + lanes

    def rectangles(self, corners: Array, class_id: Array) -> Array:
        """Returns left, top, width and height, moved into each class's lane."""
        rectangles: Array = corners.dot(_CORNERS_TO_RECTANGLE)
        rectangles += self._shifts.take(class_id, 0)
        if rectangles.item(rectangles.argmin()) <= 0:  # once moved, only a size is
            # OpenCV takes any two boxes without area as equal. These overlap nothing.
            rectangles[(rectangles[:, 2:] <= 0).any(axis=1), 2:] = -1
        return rectangles

    def kept(self, rectangles: Any, scores: Any, conf: float) -> Array:
        """Returns indices, best first. Of equal scores the earlier is the better."""
        kept = cv2.dnn.NMSBoxes([*_ROWS(rectangles)], scores, conf, self._limit)
        return np.asarray(kept, np.intp)


class Rectangles:
    """The `Shapes` of upright boxes."""

    def __init__(self, corners: Array, lanes: Array, nms: SmallNms) -> None:
        self.lanes, self._corners, self._nms = lanes, corners, nms
        self._rectangles = nms.rectangles(corners, lanes)
        self._equal_scores = np.ones(len(lanes), np.float32)

    def greedy(self, boxes: Array) -> Array:
        scores = self._equal_scores[: len(boxes)]
        return boxes.take(self._nms.kept(self._rectangles.take(boxes, 0), scores, 0))

    def overlaps(self, few: Array, many: Array) -> Array:
        one, other = self._sides.take(few, 1), self._sides.take(many, 1)
        one, other = one[..., None], other[:, None]
        extents = np.minimum(one[2:4], other[2:4])
        extents -= np.maximum(one[:2], other[:2])
        across, down = extents[0], extents[1]
        shared = across * down
        union = one[4] + other[4]
        union -= shared
        shared /= union
        overlap: Array = shared > self._nms.iou
        overlap &= np.minimum(across, down, out=union) > 0
        return overlap

    @cached_property
    def _sides(self) -> Array:
        """Rows of left, top, right, bottom and area."""
        sides = np.empty((5, len(self._corners)), np.float32)
        sides[:4] = self._corners.T
        sides[4] = (sides[2] - sides[0]) * (sides[3] - sides[1])
        return sides
