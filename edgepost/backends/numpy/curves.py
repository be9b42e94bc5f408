"""Turns gathered raw values into boxes and probabilities."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.layout.plan import LevelPlan, Plan, Reading, probabilities
from edgepost.types import Array

# A cell's columns: x, y, width, height, objectness, and one class.
COLUMNS = 6
OBJECTNESS, CLASS = 4, 5

_TO_CORNERS = np.array(
    [
        [1, 0, 1, 0],
        [0, 1, 0, 1],
        [-0.5, 0, 0.5, 0],
        [0, -0.5, 0, 0.5],
        [0] * 4,
        [0] * 4,
    ],
    np.float32,
)


class TableCurves:
    """For 8-bit codes: every curve is a table, per level, anchor and column."""

    def __init__(self, plan: Plan) -> None:
        tables: list[Array] = []
        zeros = []
        for level in plan.levels:
            table = np.array([reading.table for reading in _readings(level)]).T
            for factors in _factors(level):
                zeros.append(table.size * len(tables) - level.box.spec.codes()[0])
                tables.append(_in_pixels(table.copy(), factors).T)
        self._tables = np.ravel(tables)
        self._zeros = _per_cell(plan, np.add.outer(zeros, np.arange(COLUMNS) * 256))

    def columns(self, raw: Array, cells: Array) -> Array:
        """Returns each cell's columns, with x and y still relative to its origin."""
        index = self._zeros.take(cells, 0)
        index += raw
        values: Array = self._tables.take(index)
        return values

    def classes(self, raw: Array, cells: Array) -> Array:
        """Returns the probability of every class."""
        values: Array = self._tables.take(raw + self._zeros[cells, CLASS:])
        return values


class FloatCurves:
    """For real values: the same curves, computed for the survivors."""

    def __init__(self, plan: Plan) -> None:
        self._sigmoid = np.array([r.sigmoid for r in _readings(plan.levels[0])])
        self._factors = _per_cell(plan, np.vstack([*map(_factors, plan.levels)]))

    def columns(self, raw: Array, cells: Array) -> Array:
        values = probabilities(raw, self._sigmoid[0])
        if self._sigmoid.any() != self._sigmoid.all():
            others = probabilities(raw, not self._sigmoid[0])
            values = np.where(self._sigmoid == self._sigmoid[0], values, others)
        return _in_pixels(values, self._factors.take(cells, 0))

    def classes(self, raw: Array, cells: Array) -> Array:
        return probabilities(raw, self._sigmoid[CLASS])


class Grid:
    """Knows where each cell lies in the input."""

    def __init__(self, plan: Plan) -> None:
        self._origins = np.zeros((plan.cell_count, COLUMNS), np.float32)
        for level in plan.levels:
            rows, columns = level.grid
            origins = self._origins[level.first_cell :][: level.cell_count]
            origins = origins.reshape(-1, rows, columns, COLUMNS)
            origins[..., 0] = (np.arange(columns) - 0.5) * level.stride
            origins[..., 1] = (np.arange(rows)[:, None] - 0.5) * level.stride

    def corners(self, values: Array, cells: Array) -> Array:
        corners: Array = (values + self._origins.take(cells, 0)).dot(_TO_CORNERS)
        return corners


def _readings(level: LevelPlan) -> Sequence[Reading]:
    return [*[level.box] * 4, level.objectness, level.classes]


def _factors(level: LevelPlan) -> Array:
    """Per anchor, what `_in_pixels` multiplies each column by."""
    factors = np.ones((len(level.anchors), COLUMNS), np.float32)
    factors[:, :2] = 2 * level.stride
    factors[:, 2:4] = 4 * level.anchors
    return factors


def _in_pixels(values: Array, factors: Array) -> Array:
    """Applies the anchor coding to probabilities, in place."""
    values[:, 2:4] **= 2
    values *= factors
    return values


def _per_cell(plan: Plan, per_anchor: Array) -> Array:
    cells = [lv.grid[0] * lv.grid[1] for lv in plan.levels for _ in lv.anchors]
    return per_anchor.repeat(cells, axis=0)
