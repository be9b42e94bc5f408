"""Non-maximum suppression."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.ranking import best_first
from edgepost.backends.numpy.rotated import suppress_ranked
from edgepost.layout.options import MAX_CANDIDATES, Options
from edgepost.layout.plan import Plan
from edgepost.types import Array

_CORNERS_TO_RECTANGLE = np.array(
    [[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]], np.float64
)
# Classes are moved this many pixels apart; doubles keep the coordinates exact.
_CLASS_SPACING = np.array(2.0**20)
_ZERO = np.array(0.0)
_EQUAL_SCORES = np.ones(MAX_CANDIDATES, np.float32)
_ROW = struct.Struct("4d")
_SMALLEST_BLOCK = 400
_GROUP_SIZE = 64
_PAIRS_AT_ONCE = 1 << 19


def suppress(candidates: Candidates, plan: Plan) -> Array:
    """Returns the indices of the best candidates above `conf` that survive."""
    corners, scores, class_id, _, angles = candidates
    options = plan.options
    if not len(scores) or plan.layout.end2end:
        kept = best_first(scores, options.conf) if len(scores) else class_id
    elif angles is not None:
        order = best_first(scores, options.conf)
        ranked = corners.take(order, 0), angles.take(order), class_id.take(order)
        kept = order.take(suppress_ranked(*ranked, plan))
    else:
        kept = _suppress_upright(corners, scores, class_id, options)
    return kept[: options.max_det]


def _suppress_upright(
    corners: Array, scores: Array, class_id: Array, options: Options
) -> Array:
    rectangles = corners.dot(_CORNERS_TO_RECTANGLE)
    if not options.agnostic:
        left = rectangles[:, 0]
        left += class_id * _CLASS_SPACING
    flat = rectangles[:, 2:] <= _ZERO
    if np.count_nonzero(flat):
        # OpenCV takes any two boxes without area as equal. These overlap nothing.
        rectangles[flat.any(axis=1), 2:] = -1
    if len(scores) <= _SMALLEST_BLOCK and options.nms == "exact":
        return _greedy(rectangles, options.iou, scores, options.conf)
    order = best_first(scores, options.conf)
    return order.take(
        _in_blocks(rectangles.take(order, 0), class_id.take(order), options)
    )


def _greedy(rectangles: Array, iou: float, scores: Any, conf: float) -> Array:
    """Returns the kept indices, best first. OpenCV's sort is stable."""
    boxes = list(_ROW.iter_unpack(rectangles.data))  # what OpenCV converts quickest
    return np.asarray(cv2.dnn.NMSBoxes(boxes, scores, conf, _limit(iou)), np.intp)


def _greedy_by_class(rectangles: Array, class_id: Array, iou: float) -> Array:
    """For ranked boxes. It spares most tests between different classes."""
    order = class_id.argsort(kind="stable")
    classes = class_id.take(order)
    cuts = np.unique(classes.searchsorted(classes[::_GROUP_SIZE])).tolist()
    kept = []
    for begin, end in zip(cuts, [*cuts[1:], len(order)]):
        group, scores = order[begin:end], _EQUAL_SCORES[begin:end]
        kept.append(group.take(_greedy(rectangles.take(group, 0), iou, scores, 0)))
    return np.sort(np.concatenate(kept))


@lru_cache(maxsize=32)
def _limit(iou: float) -> float:
    """Rounds as OpenCV rounds an overlap, so that one of just `iou` is not above it."""
    return float(np.float32(1) - np.float32(1 - iou))


def _in_blocks(rectangles: Array, class_id: Array, options: Options) -> Array:
    """Works down the score order, and stops once `max_det` boxes are certain."""
    # NumPy sorts bytes by radix. Classes that share one are merely tested together.
    classes = class_id.astype(np.uint8) * (not options.agnostic)
    survivors = result = np.empty(0, np.intp)
    done = 0
    while done < len(rectangles) and len(result) < options.max_det:
        # Survivors are tested again with each block, so blocks must outgrow them.
        missing = options.max_det - len(result)
        size = max(_SMALLEST_BLOCK, 2 * missing, 4 * len(survivors))
        end = min(done + size, len(rectangles))
        block = np.concatenate([survivors, np.arange(done, end)])
        known = len(survivors)
        survivors = block.take(
            _greedy_by_class(
                rectangles.take(block, axis=0), classes.take(block), options.iou
            )
        )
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
    step = 1 + _PAIRS_AT_ONCE // len(rectangles)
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
