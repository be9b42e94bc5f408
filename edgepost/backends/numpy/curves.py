"""Turns gathered raw values into box values and probabilities.

A cell's columns are its box values, its objectness if it has one, and one class.
"""

from __future__ import annotations

import numpy as np

from edgepost.layout.codings import MAX_LOG_SIZE
from edgepost.layout.plan import LevelPlan, Plan, Reading, activate
from edgepost.types import Array

_MAX_DOUBLE_EXPONENT = 700


class TableCurves:
    """For 8-bit codes: every curve is a table, per level, anchor and column."""

    def __init__(self, plan: Plan) -> None:
        places: dict[bytes, int] = {}
        zeros = []
        for level in plan.levels:
            columns = _columns(level)
            values = np.array([reading.table for reading in columns]).T
            for factors in level.box_factors:
                tables = _box_curves(plan, values.copy(), factors)
                zeros.append(
                    [
                        256 * places.setdefault(table.tobytes(), len(places))
                        - reading.spec.codes()[0]
                        for table, reading in zip(tables.T, columns)
                    ]
                )
        self._tables = np.frombuffer(b"".join(places), tables.dtype)
        self._zeros = np.array(zeros, np.intp)
        self._groups = _group_of_each_cell(plan)

    def columns(self, raw: Array, cells: Array) -> Array:
        """Returns each cell's columns, with its box still relative to its origin."""
        index = self._zeros.take(self._groups.take(cells), 0)
        index += raw
        values: Array = self._tables.take(index)
        return values

    def classes(self, raw: Array, cells: Array) -> Array:
        """Returns the probability of every class."""
        zeros = self._zeros[self._groups.take(cells), -1:]
        return np.asarray(self._tables.take(raw + zeros), np.float32)


class FloatCurves:
    """For real values: the same curves, computed for the survivors."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        activations = [reading.activation for reading in _columns(plan.levels[0])]
        self._of_classes = activations[-1]
        starts = [i for i, a in enumerate(activations) if [a] != activations[i - 1 : i]]
        self._runs = [
            (slice(start, end), activations[start])
            for start, end in zip(starts, [*starts[1:], None])
            if activations[start] != "none"
        ]
        self._in_pixels = plan.coding.unit == "pixel"
        self._factors = np.vstack([level.box_factors for level in plan.levels])
        self._groups = _group_of_each_cell(plan)

    def columns(self, raw: Array, cells: Array) -> Array:
        values = raw.copy()
        for run, activation in self._runs:
            values[:, run] = activate(values[:, run], activation)
        if self._in_pixels:
            return values
        factors = self._factors
        if len(factors) > 1:
            factors = factors.take(self._groups.take(cells), 0)
        return _box_curves(self._plan, values, factors)

    def classes(self, raw: Array, cells: Array) -> Array:
        return activate(raw, self._of_classes)


def _columns(level: LevelPlan) -> list[Reading]:
    box, *scores = level.scored
    return [*[box] * box.field.count, *scores]


def _box_curves(plan: Plan, values: Array, factors: Array) -> Array:
    """Turns four box values into pixels, or bins into softmax weights."""
    curve = plan.coding.curve
    if curve == "mean":
        # In doubles the weights need no shift by each side's greatest logit.
        values = values.astype(np.float64)
        bins = values[:, : plan.layout.levels[0].box.count]
        np.minimum(bins, _MAX_DOUBLE_EXPONENT, out=bins)
        np.exp(np.maximum(bins, -_MAX_DOUBLE_EXPONENT, out=bins), bins)
        return values
    sizes = values[:, 2:4]
    if curve == "square":
        sizes **= 2
    elif curve == "exp":
        np.exp(np.minimum(sizes, MAX_LOG_SIZE), sizes)
    values[:, :4] *= factors
    return values


def _group_of_each_cell(plan: Plan) -> Array:
    """Numbers the grids: one for each level and anchor."""
    cells = [lv.grid[0] * lv.grid[1] for lv in plan.levels for _ in lv.box_factors]
    return np.arange(len(cells)).repeat(cells)
