"""The grids that a user points at: a layout's levels, or those within its rows."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from edgepost.layout.geometry import grid_of
from edgepost.layout.heads import pyramid_of
from edgepost.layout.options import Options
from edgepost.layout.plan import LevelPlan, Plan


class Grid(NamedTuple):
    """A run of a Plan's cells.

    Attributes:
        level: The level that holds them.
        stride: 0 for rows that have no place in the input.
        shape: Anchors, rows and columns.
        first_cell: The Plan's number for the first of them.
    """

    level: LevelPlan
    stride: int
    shape: tuple[int, int, int]
    first_cell: int

    @property
    def cells(self) -> slice:
        return slice(self.first_cell, self.first_cell + prod(self.shape))


def grids_of(plan: Plan) -> list[Grid]:
    """Returns the grids by rising stride."""
    strides, anchors = _pyramid_in_rows(plan)
    if not strides or not plan.input_size:
        return [
            Grid(lv, lv.stride, (len(lv.box_factors), *lv.grid), lv.first_cell)
            for lv in plan.levels
        ]
    grids: list[Grid] = []
    for stride in strides:
        shape = (anchors, *grid_of(plan.input_size, stride))
        first_cell = grids[-1].cells.stop if grids else 0
        grids.append(Grid(plan.levels[0], stride, shape, first_cell))
    return grids


def _pyramid_in_rows(plan: Plan) -> tuple[tuple[int, ...], int]:
    level, rows = plan.layout.levels[0], plan.cell_count
    # Rows that the graph has ranked may number as many as a small pyramid's cells.
    few_best = level.class_id and plan.layout.end2end and rows <= Options.max_det
    if level.stride or level.row_count or few_best or not plan.input_size:
        return (), 0
    return pyramid_of(plan.input_size, rows)
