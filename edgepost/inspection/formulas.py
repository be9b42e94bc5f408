"""Writes out the box codings, for people to read. The backends do the computing."""

from __future__ import annotations

from typing import Mapping

from edgepost.layout.codings import BOX_CODINGS
from edgepost.layout.model import Layout

CORNERS = ("x1", "y1", "x2", "y2")
CENTRE_AND_SIZE = ("centre x", "centre y", "width", "height")

_ANCHORED = (
    "(2 * {x} - 0.5 + {column}) * {stride}",
    "(2 * {y} - 0.5 + {row}) * {stride}",
    "(2 * {w})^2 * {anchor_w}",
    "(2 * {h})^2 * {anchor_h}",
)
_EXPONENTIAL = (
    "({x} + {column}) * {stride}",
    "({y} + {row}) * {stride}",
    "exp({w}) * {stride}",
    "exp({h}) * {stride}",
)
_DISTANCES = (
    "({column} + 0.5 - {left}) * {stride}",
    "({row} + 0.5 - {top}) * {stride}",
    "({column} + 0.5 + {right}) * {stride}",
    "({row} + 0.5 + {bottom}) * {stride}",
)
_TURNED_DISTANCES = (
    "({column} + 0.5 + (({right} - {left}) * {cos} - ({bottom} - {top}) * {sin}) / 2)"
    " * {stride}",
    "({row} + 0.5 + (({right} - {left}) * {sin} + ({bottom} - {top}) * {cos}) / 2)"
    " * {stride}",
    "({left} + {right}) * {stride}",
    "({top} + {bottom}) * {stride}",
)


class _Terms(dict):  # type: ignore[type-arg]
    def __missing__(self, name: str) -> str:
        return name


def box_terms(layout: Layout) -> tuple[str, ...]:
    """Names the four values of a box field, or its four runs of bins."""
    coding = BOX_CODINGS[layout.box_coding]
    if coding.centred:
        return "x", "y", "w", "h"
    return CORNERS if coding.decoded else ("left", "top", "right", "bottom")


def box_formulas(layout: Layout, numbers: Mapping[str, float]) -> dict[str, str]:
    """Returns how each measure of a box is made, with those numbers that are given."""
    coding = BOX_CODINGS[layout.box_coding]
    measures = CENTRE_AND_SIZE if coding.centred else CORNERS
    formulas: tuple[str, ...]
    if coding.decoded:
        units = (" * {input_w}", " * {input_h}") if coding.unit == "input" else ("", "")
        terms = zip(box_terms(layout), units * 2)
        formulas = tuple(f"{{{term}}}{unit}" for term, unit in terms)
    elif coding.centred:
        formulas = _ANCHORED if coding.unit == "anchor" else _EXPONENTIAL
    elif layout.task == "obb":
        measures, formulas = CENTRE_AND_SIZE, _TURNED_DISTANCES
    else:
        formulas = _DISTANCES
    shown = _Terms(
        (name, f"({number:.5g})" if number < 0 else f"{number:.5g}")
        for name, number in numbers.items()
    )
    return {name: text.format_map(shown) for name, text in zip(measures, formulas)}
