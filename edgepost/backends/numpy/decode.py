"""From raw heads to candidates.

NumPy costs about a microsecond a call, so the code here counts calls: all levels go
through each step together, and whatever depends on the cell alone is tabulated.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.backends.numpy.boxes import Boxes
from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.curves import FloatCurves, TableCurves
from edgepost.backends.numpy.gate import Gate
from edgepost.backends.numpy.gather import Gather
from edgepost.backends.numpy.ranking import best_first
from edgepost.layout.plan import Plan, activate
from edgepost.types import Array

_NO_CELLS = np.empty(0, np.int64)
_NOTHING = Candidates(
    np.empty((0, 4), np.float32),
    np.empty(0, np.float32),
    _NO_CELLS,
    _NO_CELLS,
    np.empty(0, np.float32),
)


class Decoder:
    """A Plan, compiled for NumPy."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._gates: dict[int, Gate] = {}
        self._gather = Gather([level.scored for level in plan.levels])
        self._curves = (TableCurves if self._gather.gives_codes else FloatCurves)(plan)
        self._ordered_as = np.dtype(
            np.int32 if self._gather.gives_codes else np.float32
        )
        self._boxes = Boxes(plan)
        self._wanted = None if plan.wanted.all() else plan.wanted.astype(np.float32)
        level = plan.layout.levels[0]
        self._last_class = np.array(len(plan.wanted) - 1, np.float32)
        self._box_count = level.box.count
        self._first_class = level.box.count + bool(level.objectness)
        row_length = self._first_class + level.classes.count
        self._class_starts = np.arange(plan.cell_count) * row_length + self._first_class
        self._singles = {
            role: Gather.of_real(plan.readings(role))
            for role in ("row_count", "class_id", "angle")
            if role in level.fields
        }

    def candidates(
        self, arrays: Sequence[Array], image: int, slot: int, cells: Array | None = None
    ) -> Candidates:
        """Decodes the given cells, which must rise, or those that pass the gate."""
        if cells is None:
            gates = self._gates
            gate = gates.get(slot) or gates.setdefault(slot, Gate(self.plan))
            cells = gate.open_cells(arrays, image)
        if not len(cells):
            return _NOTHING
        raw = self._gather.rows(arrays, image, cells)
        singles: dict[str, Array] = {}
        if self._singles or not self._gather.gives_codes:
            for role, gather in self._singles.items():
                singles[role] = gather.rows(arrays, image, cells)[:, 0]
            if failed := _unsound(raw, cells, singles):
                sound = np.column_stack(failed).all(axis=1)
                if not sound.any():
                    return _NOTHING
                cells, raw = cells[sound], raw[sound]
                singles = {role: values[sound] for role, values in singles.items()}
        angles = self._radians(singles["angle"]) if "angle" in singles else None
        if self.plan.options.multi_label:
            return self._all_classes(raw, cells, angles)
        return self._best_class(raw, cells, angles, singles.get("class_id"))

    def _best_class(
        self, raw: Array, cells: Array, angles: Array | None, named: Array | None
    ) -> Candidates:
        first = self._first_class
        if named is None:
            # The curves only rise, so the best raw value is the best class.
            # NumPy's argmax is slow on short rows of bytes.
            best = raw[:, first:].astype(self._ordered_as, copy=False).argmax(1)
            raw[:, first] = raw.take(best + self._class_starts[: len(best)])
        else:
            best = np.rint(np.minimum(named, self._last_class)).astype(np.int64)
        values = self._curves.columns(raw[:, : first + 1], cells)
        if first > self._box_count:
            scores = np.multiply(values[:, first], values[:, first - 1], dtype="f4")
        else:
            scores = values[:, first].astype(np.float32)
        if self._wanted is not None:
            scores *= self._wanted.take(best)
        corners = self._boxes.corners(values, cells, angles)
        return Candidates(corners, scores, best, cells, angles)

    def _all_classes(
        self, raw: Array, cells: Array, angles: Array | None
    ) -> Candidates:
        first = self._first_class
        values = self._curves.columns(raw[:, : first + 1], cells)
        scores = self._curves.classes(raw[:, first:], cells)
        if first > self._box_count:
            scores *= values[:, first - 1 : first]
        if self._wanted is not None:
            scores *= self._wanted
        pairs = best_first(scores, self.plan.options.conf)
        rows, class_id = np.divmod(pairs, scores.shape[1])
        corners = self._boxes.corners(values, cells, angles)
        return Candidates(
            corners.take(rows, 0),
            scores.take(pairs),
            class_id,
            cells.take(rows),
            None if angles is None else angles.take(rows),
        )

    def _radians(self, values: Array) -> Array:
        factor, shift = np.array(self.plan.angle_terms, np.float32)
        activation = self.plan.levels[0].readings["angle"].activation
        radians: Array = activate(values, activation) * factor + shift
        return radians


def _unsound(raw: Array, cells: Array, singles: dict[str, Array]) -> list[Array]:
    """Returns those tests of being finite and in use that some row fails."""
    tests = [np.isfinite(raw), *map(np.isfinite, singles.values())]
    if "class_id" in singles:
        tests.append(singles["class_id"] > -0.5)
    if "row_count" in singles:
        tests.append(cells < singles["row_count"])
    return [passed for passed in tests if np.count_nonzero(passed) < passed.size]
