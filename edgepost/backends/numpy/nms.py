"""Non-maximum suppression of candidates that are already in score order."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np

from edgepost.detections import Detections
from edgepost.layout.options import Options
from edgepost.types import Array

_CORNERS_TO_RECTANGLE = np.array(
    [[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]], np.float64
)
# Classes are moved this many pixels apart; doubles keep the coordinates exact.
_CLASS_SPACING = np.array(2.0**20)
_SMALLEST_BLOCK = 400
_PAIRS_AT_ONCE = 1 << 15


def suppress(candidates: Detections, options: Options) -> Detections:
    """Returns at most `max_det` candidates that no better box suppresses."""
    if len(candidates) < 2:
        return candidates
    rectangles = candidates.xyxy.dot(_CORNERS_TO_RECTANGLE)
    if not options.agnostic:
        rectangles[:, 0] += candidates.class_id * _CLASS_SPACING
    if np.count_nonzero(rectangles) < rectangles.size:
        # OpenCV takes any two boxes without area as equal. These overlap nothing.
        rectangles[~rectangles[:, 2:].all(axis=1), 2:] = -1
    if len(rectangles) <= _SMALLEST_BLOCK and options.nms == "exact":
        kept = _greedy(rectangles, options.iou)
    else:
        kept = _in_blocks(rectangles, options)
    kept = kept[: options.max_det]
    return Detections(
        candidates.xyxy.take(kept, axis=0),
        candidates.confidence.take(kept),
        candidates.class_id.take(kept),
    )


def _greedy(rectangles: Array, iou: float) -> Array:
    # OpenCV's sort is stable, so equal scores keep our order.
    scores = [1.0] * len(rectangles)
    return np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), scores, 0.0, _limit(iou)))


@lru_cache(maxsize=32)
def _limit(iou: float) -> float:
    """Rounds as OpenCV rounds an overlap, so that one of just `iou` is not above it."""
    return float(np.float32(1) - np.float32(1 - iou))


def _in_blocks(rectangles: Array, options: Options) -> Array:
    """Works down the score order, and stops once `max_det` boxes are certain."""
    survivors = result = np.empty(0, np.intp)
    done = 0
    while done < len(rectangles) and len(result) < options.max_det:
        # Survivors are tested again with each block, so blocks must outgrow them.
        end = min(done + max(_SMALLEST_BLOCK, 3 * len(survivors)), len(rectangles))
        block = np.concatenate([survivors, np.arange(done, end)])
        known = len(survivors)
        survivors = block.take(_greedy(rectangles.take(block, axis=0), options.iou))
        fresh = survivors[known:]
        if options.nms == "fast":
            fresh = fresh[_unrivalled(rectangles[:end], fresh, options.iou)]
        result, done = np.concatenate([result, fresh]), end
    return result


def _unrivalled(rectangles: Array, chosen: Array, iou: float) -> Array:
    """Tells for each chosen box whether no better one overlaps it, kept or not."""
    left, top, width, height = np.ascontiguousarray(rectangles.T)
    right, bottom, area = left + width, top + height, width * height
    free = np.ones(len(chosen), bool)
    step = 1 + 16 * _PAIRS_AT_ONCE // len(rectangles)
    for begin in range(0, len(chosen), step):
        group = chosen[begin : begin + step, None]
        touching = (left < right[group]) & (right > left[group])
        touching &= np.arange(len(left)) < group
        row, rival = np.divmod(np.flatnonzero(touching), len(left))
        box = group[row, 0]
        across = np.minimum(right[box], right[rival]) - np.maximum(
            left[box], left[rival]
        )
        down = np.minimum(bottom[box], bottom[rival]) - np.maximum(top[box], top[rival])
        shared = across * np.maximum(down, 0)
        free[begin + row[shared > iou * (area[box] + area[rival] - shared)]] = False
    return free
