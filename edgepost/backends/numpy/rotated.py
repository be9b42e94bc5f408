"""Suppression of rotated boxes, which overlap by ProbIoU.

ProbIoU takes each box as the Gaussian of the same mean and covariance, and is a
falling function of the Bhattacharyya distance between the two.
"""

from __future__ import annotations

import numpy as np

from edgepost.layout.plan import Plan
from edgepost.types import Array

_BLOCK = 256


def suppress_ranked(
    corners: Array, angles: Array, class_id: Array, plan: Plan
) -> Array:
    """Returns the indices that are kept, working down the order until `max_det` are."""
    options = plan.options
    gaussians = _Gaussians(corners, angles, class_id * (not options.agnostic))
    alive = np.ones(len(corners), bool)
    exact = options.nms == "exact"
    end = 0
    while end < len(corners) and np.count_nonzero(alive[:end]) < options.max_det:
        begin, end = end, min(end + _BLOCK, len(corners))
        rivals = alive[:end].nonzero()[0] if exact else np.arange(end)
        better, worse = gaussians.overlaps(rivals, begin, end, plan.rotated_limit)
        settled = better < begin if exact else np.ones(len(better), bool)
        alive[worse[settled]] = False
        # Pairs come by rising `better`, whose own fate is therefore known.
        for winner, loser in zip(better[~settled].tolist(), worse[~settled].tolist()):
            if alive[winner]:
                alive[loser] = False
    return alive[:end].nonzero()[0]


class _Gaussians:
    def __init__(self, corners: Array, angles: Array, class_id: Array) -> None:
        left, top, right, bottom = corners.T
        self._class_id = class_id
        self._x, self._y = (left + right) / 2, (top + bottom) / 2
        along, across = np.square([right - left, bottom - top], dtype=float) / 12
        has_area = (right > left) & (bottom > top)
        # NaN is near nothing.
        self._trace = np.where(has_area, along + across, np.nan).astype(np.float32)
        self._terms = np.array([along, across, angles])

    def overlaps(
        self, rivals: Array, begin: int, end: int, limit: float
    ) -> tuple[Array, Array]:
        """Returns the pairs of a better rival and a box of the block that overlap."""
        column, block = rivals[:, None], slice(begin, end)
        # The distance is at least the centres' squared gap over four traces.
        gap = np.square(self._x[column] - self._x[block])
        gap += np.square(self._y[column] - self._y[block])
        near = gap < (self._trace[column] + self._trace[block]) * (4.01 * limit)
        row, worse = np.divmod(np.flatnonzero(near), end - begin)
        better, worse = rivals[row], worse + begin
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
