"""Default anchors, and the usual mistakes in those that users give."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from edgepost.errors import LayoutError
from edgepost.layout.model import Anchors, Layout, anchor_pairs

_P6_ANCHORS = (
    (19, 27, 44, 40, 38, 94),
    (96, 68, 86, 152, 180, 137),
    (140, 301, 303, 264, 238, 542),
    (436, 615, 739, 380, 925, 792),
)
_DEFAULTS: dict[tuple[str, tuple[int, ...]], Sequence[Sequence[int]]] = {
    ("yolov5", (8, 16, 32)): (
        (10, 13, 16, 30, 33, 23),
        (30, 61, 62, 45, 59, 119),
        (116, 90, 156, 198, 373, 326),
    ),
    ("yolov7", (8, 16, 32)): (
        (12, 16, 19, 36, 40, 28),
        (36, 75, 76, 55, 72, 146),
        (142, 110, 192, 243, 459, 401),
    ),
    ("yolov5", (8, 16, 32, 64)): _P6_ANCHORS,
    ("yolov7", (8, 16, 32, 64)): _P6_ANCHORS,
}


def with_anchors(layout: Layout, given: Sequence[Anchors] | None) -> Layout:
    """Gives an anchored layout the user's anchors, or else its family's."""
    if not layout.levels[0].anchors:
        return layout
    strides = tuple(level.stride or 0 for level in layout.levels)
    if given:
        _check_anchors(given, strides)
    anchors = given or _default_anchors(layout.family, strides)
    levels = tuple(
        replace(level, anchors=pairs) for level, pairs in zip(layout.levels, anchors)
    )
    return replace(layout, levels=levels, anchors_assumed=not given)


def default_sets(layout: Layout) -> dict[str, list[Anchors]]:
    """Returns each family's default anchors for a layout's strides."""
    strides = tuple(level.stride or 0 for level in layout.levels)
    families = (family for family, own in _DEFAULTS if own == strides)
    return {family: _default_anchors(family, strides) for family in families}


def anchors_text(anchors: Sequence[Anchors], decimals: int = 2) -> str:
    """Writes anchors in the form that both Python and the command line take."""
    levels = (
        ", ".join(",".join(f"{round(n, decimals) or 1:g}" for n in pair) for pair in lv)
        for lv in anchors
    )
    return f"[[{'], ['.join(levels)}]]"


def _default_anchors(family: str, strides: tuple[int, ...]) -> list[Anchors]:
    """Returns the anchors that a family's COCO models have."""
    if (family, strides) not in _DEFAULTS:
        raise LayoutError(
            f"There are no default anchors for strides {list(strides)}. Pass the "
            "model's own as anchors=."
        )
    return [anchor_pairs(level) for level in _DEFAULTS[family, strides]]


def _check_anchors(anchors: Sequence[Anchors], strides: Sequence[int]) -> None:
    """Refuses anchors that are plainly in cells, or listed coarsest level first."""
    escape = "If they are right as they are, state them in a layout file."
    if len(strides) > 1 and np.max(anchors[-1]) < strides[-1] / 2:
        raise LayoutError(
            f"The anchors at stride {strides[-1]} are all smaller than half a cell; "
            "expected input pixels. A checkpoint stores them in cells: multiply each "
            f"level by its stride. {escape}"
        )
    sizes = [float(np.mean(level)) for level in anchors]
    if sizes == sorted(sizes, reverse=True) and sizes[0] > 4 * sizes[-1]:
        raise LayoutError(
            "The anchors shrink from level to level; expected those of the finest "
            f"grid, the smallest, first. Reverse the levels. {escape}"
        )
