"""Non-maximum suppression of many boxes, whatever their shape.

Only boxes of one lane compete: of one class, or all if that is agnostic. Greedy NMS
gets a few boxes at a time, and the rest of a crowd is tested in bulk against those
that it keeps. Work goes down the order of the scores, and stops at `max_det`.
"""

from __future__ import annotations

from typing import Iterator, Protocol

import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.ranking import best_first
from edgepost.backends.numpy.rotated import Gaussians
from edgepost.backends.numpy.upright import Rectangles, SmallNms
from edgepost.layout.plan import Plan
from edgepost.types import Array

_FEW = 400
_FIRST_WINDOW, _LATER_WINDOWS = 1200, 4096
_GROUP_SIZE = 80
_SMALLEST_CROWD = 2 * _GROUP_SIZE
_PAIRS_AT_ONCE = 24_000  # their arrays stay in the cache


class Shapes(Protocol):
    """Boxes by lane, and within a lane by rank. Methods take their numbers, rising."""

    lanes: Array

    def greedy(self, boxes: Array) -> Array:
        """Returns those that greedy NMS keeps."""

    def overlaps(self, few: Array, many: Array) -> Array:
        """Returns a row of verdicts for each of `few`, whatever the lanes."""


class Nms:
    """Chooses the candidates that become detections."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._options = plan, plan.options
        self._fast = plan.options.nms == "fast"
        lanes = np.arange(len(plan.wanted)) * (not plan.options.agnostic)
        # NumPy sorts short integers by radix.
        self._lanes = lanes.astype(np.min_scalar_type(len(lanes)))
        self._small = SmallNms(lanes, plan.options.iou)

    def kept(self, candidates: Candidates) -> Array:
        """Returns their indices, best first."""
        corners, scores, class_id, _, angles = candidates
        conf = self._options.conf
        if not len(scores):
            return class_id
        if self._plan.layout.end2end:
            kept = best_first(scores, conf)
        elif len(scores) <= _FEW and angles is None and not self._fast:
            small = self._small
            kept = small.kept(small.rectangles(corners, class_id), scores, conf)
        else:
            with np.errstate(all="ignore"):
                kept = self._in_windows(candidates, best_first(scores, conf))
        return kept[: self._options.max_det]

    def _in_windows(self, candidates: Candidates, ranked: Array) -> Array:
        kept, done = ranked[:0], 0
        while done < len(ranked) and len(kept) < self._options.max_det:
            rivals = ranked[:done] if self._fast else kept
            # Rivals are tested again with each window, so it must outgrow them.
            size = max(_LATER_WINDOWS, 3 * len(rivals)) if done else _FIRST_WINDOW
            window = np.concatenate([rivals, ranked[done : done + size]])
            kept, done = self._survivors(candidates, window), done + size
        return kept

    def _survivors(self, candidates: Candidates, window: Array) -> Array:
        lanes = self._lanes.take(candidates.class_id.take(window))
        order = lanes.argsort(kind="stable")
        lanes, chosen = lanes.take(order), window.take(order)
        corners, angles = candidates.corners.take(chosen, 0), candidates.angles
        shapes: Shapes = (
            Rectangles(corners, lanes, self._small)
            if angles is None
            else Gaussians(corners, angles[chosen], lanes, self._plan.rotated_limit)
        )
        kept = []
        for group in _groups(lanes):
            kept.append(_greedy(shapes, group))
            if self._fast:  # it keeps only some of what greedy NMS keeps
                kept[-1] = _unbeaten(shapes, group, kept[-1], mixed=True)
        survivors: Array = window.take(np.sort(order.take(np.concatenate(kept))))
        return survivors


def _groups(lanes: Array) -> Iterator[Array]:
    """Yields the boxes of one large lane, or of several small ones."""
    counts, begin, end = np.bincount(lanes), 0, 0
    for count in counts[counts > 0].tolist():
        if end > begin and end + count - begin > _GROUP_SIZE:
            yield np.arange(begin, end)
            begin = end
        end += count
    yield np.arange(begin, end)


def _greedy(shapes: Shapes, boxes: Array) -> Array:
    kept = []
    while len(boxes) >= _SMALLEST_CROWD:
        kept.append(shapes.greedy(boxes[:_GROUP_SIZE]))
        boxes = _unbeaten(shapes, kept[-1], boxes[_GROUP_SIZE:])
    last = shapes.greedy(boxes)
    return np.concatenate([*kept, last]) if kept else last


def _unbeaten(
    shapes: Shapes, rivals: Array, boxes: Array, mixed: bool = False
) -> Array:
    """Unless `mixed`, every rival is better than every box, and of its lane."""
    while len(boxes) and len(rivals):
        step = 1 + _PAIRS_AT_ONCE // len(boxes)
        some, rivals = rivals[:step], rivals[step:]
        beaten = shapes.overlaps(some, boxes)
        if mixed:
            beaten &= some[:, None] < boxes
            beaten &= shapes.lanes[some, None] == shapes.lanes[boxes]
        boxes = boxes.compress(~beaten.any(0))
    return boxes
