"""From raw heads to candidates.

NumPy costs about a microsecond a call, so the code here counts calls: all levels go
through each step together, and whatever depends on the cell alone is tabulated.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.backends.numpy.curves import (
    CLASS,
    COLUMNS,
    OBJECTNESS,
    FloatCurves,
    Grid,
    TableCurves,
)
from edgepost.backends.numpy.gate import Gate
from edgepost.backends.numpy.gather import Gather
from edgepost.backends.numpy.ranking import best_first
from edgepost.detections import Detections
from edgepost.layout.plan import Plan
from edgepost.types import Array


class Decoder:
    """A Plan, compiled for NumPy."""

    def __init__(self, plan: Plan) -> None:
        self.options = plan.options
        self._plan = plan
        self._gates: dict[int, Gate] = {}
        self._gather = Gather([(x.box, x.objectness, x.classes) for x in plan.levels])
        self._curves = (TableCurves if self._gather.gives_codes else FloatCurves)(plan)
        self._grid = Grid(plan)
        self._wanted = None if plan.wanted.all() else plan.wanted.astype(np.float32)
        row_length = CLASS + plan.class_count
        self._class_starts = np.arange(plan.cell_count) * row_length + CLASS

    def candidates(self, arrays: Sequence[Array], image: int, slot: int) -> Detections:
        """Returns candidates for NMS. Equal scores are in the order of their cells.

        Some may not be above `conf`: NMS drops those at less cost.
        """
        gate = self._gates.get(slot) or self._gates.setdefault(slot, Gate(self._plan))
        cells = gate.open_cells(arrays, image)
        if not len(cells):
            return Detections.empty()
        raw = self._gather.rows(arrays, image, cells)
        if not self._gather.gives_codes:
            finite = np.isfinite(raw)
            if not finite.all():
                sound = finite.all(axis=1)
                cells, raw = cells[sound], raw[sound]
        if self.options.multi_label:
            return self._all_classes(raw, cells)
        return self._best_class(raw, cells)

    def _best_class(self, raw: Array, cells: Array) -> Detections:
        # The curves only rise, so the best raw value is the best class.
        best = raw[:, CLASS:].argmax(1)
        raw[:, CLASS] = raw.take(best + self._class_starts[: len(best)])
        values = self._curves.columns(raw[:, :COLUMNS], cells)
        scores = values[:, OBJECTNESS] * values[:, CLASS]
        if self._wanted is not None:
            scores *= self._wanted.take(best)
        return Detections(self._grid.corners(values, cells), scores, best)

    def _all_classes(self, raw: Array, cells: Array) -> Detections:
        values = self._curves.columns(raw[:, :COLUMNS], cells)
        scores = self._curves.classes(raw[:, CLASS:], cells)
        scores *= values[:, OBJECTNESS, None]
        if self._wanted is not None:
            scores *= self._wanted
        pairs = best_first(scores, self.options.conf)
        rows, class_id = np.divmod(pairs, scores.shape[1])
        corners = self._grid.corners(values, cells).take(rows, 0)
        return Detections(corners, scores.take(pairs), class_id)
