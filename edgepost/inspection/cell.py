"""Follows one prediction from its bytes to its box."""

from __future__ import annotations

import math
from typing import Iterator, Sequence, Tuple

import numpy as np

from edgepost.detections import Detections
from edgepost.errors import OptionError
from edgepost.inspection.formulas import CENTRE_AND_SIZE, CORNERS, box_formulas
from edgepost.inspection.grids import Grid
from edgepost.inspection.predictions import Predictions
from edgepost.inspection.values import CellValues
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.letterbox import Letterbox
from edgepost.types import Array

Cell = Tuple[int, int, int, int]  # level, anchor, row, column

_BINS_SHOWN = 3
_KEYPOINTS_SHOWN = 3


def best_cell(layout: Layout, outputs: Sequence[Array]) -> Cell | None:
    """Returns the cell with the highest score, unless no score is above 0."""
    predictions = Predictions(layout, outputs, Options())
    best = int(predictions.scores.argmax())
    if not predictions.scores[best] > 0:
        return None
    level = sum(grid.cells.stop <= best for grid in predictions.grids)
    grid = predictions.grids[level]
    anchor, row, column = map(int, np.unravel_index(best - grid.first_cell, grid.shape))
    return level, anchor, row, column


def follow_cell(
    layout: Layout,
    outputs: Sequence[Array],
    letterbox: Letterbox | None,
    cell: Cell,
    conf: float,
) -> list[str]:
    """Returns lines that show each step of decoding a cell of the first image."""
    predictions = Predictions(layout, outputs, Options(conf))
    grid, number = _find(predictions.grids, cell)
    values = CellValues(predictions, grid.level, number)
    lines = [_heading(grid, cell, number), *values.table(), ""]
    found = predictions.of_cell(number)
    if found is None:
        return [*lines, "No box: this row is not in use, or a value is not finite."]
    lines += [*_distributions(values), *_formulas(layout, cell, values, found), ""]
    lines += _places("input", found)
    if letterbox:
        lines += _places("picture", letterbox.restore(found))
    return [*lines, _verdict(predictions, values, found)]


def _find(grids: Sequence[Grid], cell: Cell) -> tuple[Grid, int]:
    """Returns a cell's grid, and the Plan's number for it."""
    level, *place = cell
    if 0 <= level < len(grids):
        grid = grids[level]
        if all(0 <= index < count for index, count in zip(place, grid.shape)):
            return grid, grid.first_cell + int(np.ravel_multi_index(place, grid.shape))
    ranges = (
        ",".join([str(index), *(f"0-{n - 1}" if n > 1 else "0" for n in grid.shape)])
        for index, grid in enumerate(grids)
    )
    raise OptionError(
        f"There is no cell {','.join(map(str, cell))}; expected LEVEL,ANCHOR,Y,X "
        f"within {' or '.join(ranges)}."
    )


def _heading(grid: Grid, cell: Cell, number: int) -> str:
    _, anchor, row, column = cell
    parts = [] if grid.level.stride else [f"decoded row {number}"]
    if grid.stride:
        parts.append(f"stride {grid.stride}")
        parts += [f"anchor {anchor}"] * (grid.shape[0] > 1)
        parts.append(f"y {row}, x {column}")
    return f"Cell {','.join(map(str, cell))}: {', '.join(parts)}"


def _distributions(values: CellValues) -> Iterator[str]:
    if values.bins is None:
        return
    for (side, mean), bins in zip(values.box().items(), values.bins):
        likeliest = np.argsort(-bins, kind="stable")[:_BINS_SHOWN]
        shares = ", ".join(f"{bins[index]:.0%} on bin {index}" for index in likeliest)
        yield f"{side:<8} = {mean:.5g}, the mean of {len(bins)} bins: {shares}"


def _formulas(
    layout: Layout, cell: Cell, values: CellValues, found: Detections
) -> Iterator[str]:
    _, anchor, row, column = cell
    numbers = {**values.box(), "row": row, "column": column}
    numbers.update(zip(("input_h", "input_w"), layout.input_size or ()))
    if layout.levels[0].stride:
        level = layout.levels[cell[0]]
        numbers["stride"] = level.stride or 0
        if level.anchors:
            numbers["anchor_w"], numbers["anchor_h"] = level.anchors[anchor]
    x1, y1, x2, y2 = corners = found.xyxy[0].tolist()
    centred = [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
    if found.xywhr is not None:
        *centred, angle = found.xywhr[0].tolist()
        numbers.update(cos=math.cos(angle), sin=math.sin(angle))
        yield (
            f"angle    = {angle:.5g} radians, {math.degrees(angle):.1f} degrees "
            f"clockwise: cos {numbers['cos']:.5g}, sin {numbers['sin']:.5g}"
        )
    results = dict(zip((*CORNERS, *CENTRE_AND_SIZE), corners + centred))
    for measure, formula in box_formulas(layout, numbers).items():
        working = f"{formula} = " if " " in formula else ""
        yield f"{measure:<8} = {working}{results[measure]:.2f}"


def _places(space: str, found: Detections) -> Iterator[str]:
    corners = "({:.2f}, {:.2f}) to ({:.2f}, {:.2f})".format(*found.xyxy[0])
    if found.xywhr is None:
        yield f"Box in {space} pixels: {corners}"
    else:
        turned = "centre ({:.2f}, {:.2f}), {:.2f} x {:.2f}".format(*found.xywhr[0])
        yield f"Box in {space} pixels: {turned}, within {corners}"
    if found.keypoints is not None:
        points = found.keypoints[0]
        shown = [
            "({:.1f}, {:.1f}) {:.2f}".format(*x) for x in points[:_KEYPOINTS_SHOWN]
        ]
        shown += ["..."] * (len(points) > _KEYPOINTS_SHOWN)
        yield f"  {len(points)} keypoints: {', '.join(shown)}"


def _verdict(predictions: Predictions, values: CellValues, found: Detections) -> str:
    score, conf = found.confidence[0], predictions.plan.options.conf
    product = ""
    if "objectness" in values.fields:
        factors = (values.fields[x].activated.max() for x in ("objectness", "classes"))
        product = "{:.5g} * {:.5g} = ".format(*factors)
    verdict = "passes" if score > np.float32(conf) else "does not pass"
    name = predictions.names[found.class_id[0]]
    return f"Score: {product}{score:.5g} for {name}, which {verdict} conf {conf:g}"
