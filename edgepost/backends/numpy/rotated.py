"""How rotated boxes overlap: by ProbIoU.

ProbIoU takes each box as the Gaussian of the same mean and covariance, and is a
falling function of the Bhattacharyya distance between the two.
"""

from __future__ import annotations

import numpy as np

from edgepost.types import Array


class Gaussians:
    """The `Shapes` of rotated boxes, which overlap at a distance below `limit`."""

    def __init__(
        self, corners: Array, angles: Array, lanes: Array, limit: float
    ) -> None:
        self.lanes, self._limit = lanes, limit
        left, top, right, bottom = corners.T
        x, y = (left + right) / 2, (top + bottom) / 2
        along, across = np.square([right - left, bottom - top], dtype=float) / 12
        # The distance is at least the centres' squared gap over four times the sum of
        # the greater variances. NaN is near nothing.
        reach = np.maximum(along, across) * (4.01 * limit)
        reach[(right <= left) | (bottom <= top)] = np.nan
        self._discs = np.array([x, y, reach], np.float32)
        turn = angles.astype(float)
        self._terms = np.array([x, y, along, across, np.cos(turn), np.sin(turn)])

    def greedy(self, boxes: Array) -> Array:
        rivalry = boxes[:, None] < boxes
        rivalry &= self.lanes[boxes, None] == self.lanes[boxes]
        pairs = self._overlapping(boxes, boxes, rivalry & self._near(boxes, boxes))
        kept = [True] * len(boxes)
        # Pairs come by rising `better`, whose own fate is therefore known.
        for better, worse in zip(*(side.tolist() for side in pairs)):
            if kept[better]:
                kept[worse] = False
        return boxes.compress(kept)

    def overlaps(self, few: Array, many: Array) -> Array:
        verdicts = np.zeros((len(few), len(many)), bool)
        verdicts[self._overlapping(few, many, self._near(few, many))] = True
        return verdicts

    def _near(self, few: Array, many: Array) -> Array:
        one, other = self._discs.take(few, 1)[..., None], self._discs.take(many, 1)
        gaps = np.square(one[:2] - other[:2, None])
        near: Array = gaps[0] + gaps[1] < one[2] + other[2]
        return near

    def _overlapping(
        self, few: Array, many: Array, tried: Array
    ) -> tuple[Array, Array]:
        """Returns the rows and columns of those tried that overlap."""
        rows, columns = np.divmod(np.flatnonzero(tried), len(many))
        pairs = np.array([few.take(rows), many.take(columns)])
        x, y, along, across, cos, sin = self._terms.take(pairs, 1)
        dx, dy = x[0] - x[1], y[0] - y[1]
        # The step from centre to centre, in each box's own axes.
        forms = along * (dy * cos - dx * sin) ** 2 + across * (dx * cos + dy * sin) ** 2
        oblong, area = along - across, along * across
        determinant = (along[0] + along[1]) * (across[0] + across[1])
        determinant += oblong[0] * oblong[1] * (sin[0] * cos[1] - cos[0] * sin[1]) ** 2
        distance = (forms[0] + forms[1]) / determinant / 4
        distance += np.log(determinant / (4 * np.sqrt(area[0] * area[1]))) / 2
        close = distance < self._limit
        return rows[close], columns[close]
