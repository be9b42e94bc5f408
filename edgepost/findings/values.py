"""Findings in the values of real frames: clipped codes, and nonsense."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, Sequence

import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.backends.numpy.gather import Gather
from edgepost.errors import Finding
from edgepost.findings.confident import CONFIDENT
from edgepost.findings.ranges import RECALIBRATE, unsafe_sum
from edgepost.layout.plan import Plan, Reading
from edgepost.layout.sample import Sample
from edgepost.types import Array

SATURATED_SHARE = 0.2
FEWEST_CELLS = 10
FLOODED_SHARE = 0.5
EMPTY_SHARE = 0.2

_CERTAIN = 0.99
# The sigmoids of 0 and of 1, with room for rounding.
_TWICE_SQUASHED = 0.48, 0.75
_CHECK_READING = (
    "Check each tensor's axes (NCHW or NHWC), dtype (int8 or uint8), scale and zero "
    "point, and the range that the input wants (0..1 or 0..255)."
)
_WORDS = {"box": "box", "objectness": "objectness", "classes": "class"}


class ValueTests:
    """Pools any number of frames, in constant memory.

    Attributes:
        nonsense: Set once a frame looks like no trained model's.
    """

    def __init__(self) -> None:
        self._cells = 0
        self._clipped: Counter[str] = Counter()
        self._sum_shortfall = 0.0
        self.nonsense: Finding | None = None

    def add(self, plan: Plan, found: Candidates, outputs: Sequence[Array]) -> None:
        """Takes the confident cells of the first image of `outputs`."""
        cells = np.unique(found.cells)
        is_dense = not plan.layout.levels[0].class_id
        if is_dense and len(cells) > FLOODED_SHARE * plan.cell_count:
            self.nonsense = self.nonsense or _flood(plan, len(cells), outputs)
        self.nonsense = self.nonsense or _empty_boxes(found)
        if self.nonsense:
            return
        self._cells += len(cells)
        for level in plan.levels:
            own = cells - level.first_cell
            own = own[(own >= 0) & (own < level.cell_count)]
            if not len(own):
                continue
            raw = {
                role: Gather([[reading]]).rows(outputs, 0, own)
                for role, reading in level.readings.items()
                if role in (*_WORDS, "score_sum") and reading.spec.quantized
            }
            for role in raw.keys() & _WORDS:
                clipped = _clipped(plan, role, level.readings[role], raw[role])
                self._clipped[role] += int(clipped.any(axis=1).sum())
            if raw.keys() >= {"score_sum", "classes"}:
                sums, best = (
                    level.readings[role].spec.dequantize(raw[role].max(axis=1))
                    for role in ("score_sum", "classes")
                )
                self._sum_shortfall = max(self._sum_shortfall, (best - sums).max())

    def findings(self) -> Iterator[Finding]:
        if self.nonsense:
            yield self.nonsense
        shares = [
            f"{word} value in {self._clipped[role] / self._cells:.0%}"
            for role, word in _WORDS.items()
            if self._clipped[role] >= max(SATURATED_SHARE * self._cells, FEWEST_CELLS)
        ]
        if shares:
            yield Finding(
                "saturation",
                "warning",
                f"Values are cut off at the end of the calibrated range: a "
                f"{', and a '.join(shares)} of the {self._cells} confident cells.",
                f"{RECALIBRATE}, and with a method that keeps the extremes (min-max).",
            )
        if self._sum_shortfall > 1 - _CERTAIN:
            yield unsafe_sum(
                f"The score sum falls {self._sum_shortfall:.3f} below a cell's best "
                "class score."
            )


def _clipped(plan: Plan, role: str, reading: Reading, codes: Array) -> Array:
    """An end of the range cuts nothing off where the value can go no further."""
    lowest, highest = reading.spec.codes()[[0, -1]]
    at_top: Array = codes == highest
    if role != "box":
        return at_top & (reading.highest < _CERTAIN)
    if plan.coding.decoded:  # boxes end at the input's edge
        return at_top[:, :0]
    if plan.coding.curve in ("square", "exp"):
        at_top |= codes == lowest
    return at_top


def _flood(plan: Plan, count: int, outputs: Sequence[Array]) -> Finding:
    layout, classes = plan.layout, plan.levels[0].readings["classes"]
    values = Sample(outputs).fields(layout)["classes"]
    low, high = values.low.min(), values.high.max()
    if _TWICE_SQUASHED[0] < low < high < _TWICE_SQUASHED[1]:
        return Finding(
            "activation-mismatch",
            "error",
            f"All class scores in {classes.spec} lie from {low:.2f} to {high:.2f}: "
            "the graph applies their sigmoid twice.",
            "Export the model with one sigmoid, or with none.",
        )
    return Finding(
        "score-flood",
        "warning",
        f"{count} of the {plan.cell_count} cells score above {CONFIDENT}, where a "
        "trained model leaves nearly all near 0.",
        _CHECK_READING,
    )


def _empty_boxes(found: Candidates) -> Finding | None:
    sides = found.corners[:, 2:] - found.corners[:, :2]
    count = np.count_nonzero(sides.min(axis=1, initial=np.inf) < 1)
    if count < max(EMPTY_SHARE * len(sides), FEWEST_CELLS):
        return None
    message = f"{count} of the {len(sides)} confident boxes are under a pixel across."
    return Finding("empty-boxes", "warning", message, _CHECK_READING)
