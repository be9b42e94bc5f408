"""Places decoded box values in the input."""

from __future__ import annotations

import numpy as np

from edgepost.layout.plan import Plan
from edgepost.types import Array

_CENTRE_TO_CORNERS = np.array(
    [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32
)


class Boxes:
    """Knows where each cell lies."""

    def __init__(self, plan: Plan) -> None:
        coding, places = plan.coding, plan.cell_places
        self._centred, self._decoded = coding.centred, coding.decoded
        self._origins = np.tile((places[:, :2] + coding.origin) * places[:, 2:], 2)
        if coding.centred:
            self._origins[:, 2:] = 0
        self._moments = None
        if coding.curve == "mean":
            bins = plan.layout.levels[0].box.count // 4
            # Sums each side's weights times their bins, and alone; skips the score.
            moments = np.vstack(
                [np.kron(np.eye(4), row) for row in (range(bins), [1] * bins)]
            )
            self._moments = np.pad(
                moments.T, [(0, len(plan.levels[0].scored) - 1), (0, 0)]
            )
            factors = np.vstack([level.box_factors for level in plan.levels])
            self._factors = factors.repeat([lv.cell_count for lv in plan.levels], 0)

    def corners(self, values: Array, cells: Array, angles: Array | None) -> Array:
        """Takes the columns of the curves."""
        if self._moments is None:
            values = values[:, :4]
        else:
            sums = values.dot(self._moments)
            values = self._factors.take(cells, 0)
            values *= sums[:, :4] / sums[:, 4:]
        corners = values if self._decoded else self._origins.take(cells, 0) + values
        if self._centred:
            corners = corners.dot(_CENTRE_TO_CORNERS)
        elif angles is not None:
            # Distances run along the turned axes, so the centre swings about the cell.
            centre = (values[:, :2] + values[:, 2:]).view(np.complex64) / 2
            swing = centre * (np.exp(1j * angles[:, None]) - 1)
            corners += np.tile(swing.astype(np.complex64).view(np.float32), 2)
        return corners
