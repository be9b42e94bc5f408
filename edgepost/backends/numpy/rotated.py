"""Suppression of rotated boxes, which overlap by ProbIoU.

ProbIoU takes each box as the Gaussian of the same mean and covariance, and is a
falling function of the Bhattacharyya distance between the two.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from edgepost.layout.plan import Plan
from edgepost.types import Array

_BLOCK = 256


def suppress_ranked(
    corners: Array, angles: Array, class_id: Array, plan: Plan
) -> Array:
    """Returns the indices that are kept, working down the order until `max_det` are."""
    options = plan.options
    classes = class_id * (not options.agnostic)
    overlaps = _Gaussians(corners, angles, classes, plan.rotated_limit).overlaps
    survivors = result = np.empty(0, np.intp)
    for begin in range(0, len(corners), _BLOCK):
        if len(result) >= options.max_det:
            break
        end = min(begin + _BLOCK, len(corners))
        block = np.arange(begin, end)
        block = _without(block, overlaps(survivors, block)[1])
        beaten: set[int] = set()
        # Pairs come by rising `better`, whose own fate is therefore known.
        for better, worse in zip(*(side.tolist() for side in overlaps(block, block))):
            if better not in beaten:
                beaten.add(worse)
        block = _without(block, [*beaten])
        survivors = np.concatenate([survivors, block])
        if options.nms == "fast":  # it keeps only some of what greedy NMS keeps
            block = _without(block, overlaps(np.arange(end), block)[1])
        result = np.concatenate([result, block])
    return result


def _without(boxes: Array, beaten: Any) -> Array:
    return np.delete(boxes, boxes.searchsorted(beaten)) if len(beaten) else boxes


class _Gaussians:
    def __init__(
        self, corners: Array, angles: Array, class_id: Array, limit: float
    ) -> None:
        left, top, right, bottom = corners.T
        self._class_id, self._limit = class_id, limit
        self._x, self._y = (left + right) / 2, (top + bottom) / 2
        along, across = np.square([right - left, bottom - top], dtype=float) / 12
        has_area = (right > left) & (bottom > top)
        # NaN is near nothing.
        self._trace = np.where(has_area, along + across, np.nan).astype(np.float32)
        self._terms = np.array([along, across, angles])

    def overlaps(self, rivals: Array, boxes: Array) -> tuple[Array, Array]:
        """Returns the pairs of a better rival and a box that overlap."""
        if not (len(rivals) and len(boxes)):
            return rivals[:0], boxes[:0]
        column, limit = rivals[:, None], self._limit
        # The distance is at least the centres' squared gap over four traces.
        gap = np.square(self._x[column] - self._x[boxes])
        gap += np.square(self._y[column] - self._y[boxes])
        near = gap < (self._trace[column] + self._trace[boxes]) * (4.01 * limit)
        row, place = np.divmod(np.flatnonzero(near), len(boxes))
        better, worse = rivals[row], boxes[place]
        alike = (better < worse) & (self._class_id[better] == self._class_id[worse])
        better, worse = better[alike], worse[alike]

        dx, dy = self._x[better] - self._x[worse], self._y[better] - self._y[worse]
        along, across, angles = self._terms[:, [better, worse]]
        step = (dx + 1j * dy) * np.exp(-1j * angles)  # in each box's own axes
        forms = (along * step.imag**2 + across * step.real**2).sum(axis=0)
        determinant = along.sum(axis=0) * across.sum(axis=0)
        determinant += (along - across).prod(axis=0) * np.sin(
            angles[0] - angles[1]
        ) ** 2
        spread = np.sqrt((along * across).prod(axis=0))
        distance = forms / determinant / 4 + np.log(determinant / (4 * spread)) / 2
        return better[distance < limit], worse[distance < limit]
