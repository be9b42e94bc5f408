"""Finds the cells whose raw objectness, or best class, leaves them a chance."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.layout.addressing import Slab
from edgepost.layout.plan import LevelPlan, Plan
from edgepost.types import Array


class Gate:
    """Compares all levels into one mask, which it owns."""

    def __init__(self, plan: Plan) -> None:
        self._mask = np.zeros(plan.cell_count, bool)
        self._scans = [
            scan for level in plan.levels for scan in _scans(level, self._mask)
        ]
        self._accumulates = any(scan.hits is not None for scan in self._scans)

    def open_cells(self, arrays: Sequence[Array], image: int) -> Array:
        """Returns the numbers of the cells that pass, rising."""
        if self._accumulates:
            self._mask.fill(False)
        for scan in self._scans:
            start = scan.start + image * scan.image_step
            values: Array = np.ndarray(
                scan.shape, scan.dtype, arrays[scan.tensor], start, scan.strides
            )
            if scan.best is not None:
                values = scan.better.reduce(values, 0, None, scan.best)
            if scan.hits is None:
                scan.compare(values, scan.threshold, scan.verdicts)
            else:
                scan.compare(values, scan.threshold, scan.hits)
                scan.verdicts[scan.hits.ravel().nonzero()[0] // scan.shape[-1]] = True
        return self._mask.nonzero()[0]


class _Scan:
    """One strided view of raw values, and the cheapest way to its cells' verdicts.

    NumPy is quick along the last axis and slow when that is short. So planes are
    reduced to the `best` of each cell first, while channels that lie side by side are
    all compared, and their few `hits` are traced back to cells.
    """

    def __init__(
        self, level: LevelPlan, slab: Slab, verdicts: Array, alone: bool
    ) -> None:
        address = level.gated.address
        self.compare, self.better, self.threshold = _raw_test(level)
        self.dtype, size = self.threshold.dtype, self.threshold.itemsize
        self.tensor, self.image_step = address.tensor, address.image_step * size
        self.start = slab.start * size
        side_by_side = slab.shape[-1] > 1 or not alone
        axes = slice(None) if side_by_side else slice(-1)
        self.shape = slab.shape[axes]
        self.strides = tuple(step * size for step in slab.steps[axes])
        reduces = len(verdicts) < slab.shape[0]
        shape = (1, *self.shape[1:]) if reduces else self.shape
        self.best = np.empty(shape[1:], self.dtype) if reduces else None
        self.hits = np.empty(shape, bool) if side_by_side else None
        self.verdicts = verdicts.ravel() if side_by_side else verdicts


def _scans(level: LevelPlan, mask: Array) -> list[_Scan]:
    anchors = level.gated.address.slabs
    verdicts = mask[level.first_cell :][: level.cell_count].reshape(-1, *level.grid)
    gaps = set(np.diff([slabs[0].start for slabs in anchors]).tolist())
    if level.gated.field.count == 1 and len(gaps) == 1:
        # Evenly spaced anchors need only one view.
        start, shape, steps = anchors[0][0]
        joined = Slab(start, (len(anchors), *shape[1:]), (gaps.pop(), *steps[1:]))
        return [_Scan(level, joined, verdicts, alone=True)]
    return [
        _Scan(level, slab, verdicts[anchor : anchor + 1], alone=len(slabs) == 1)
        for anchor, slabs in enumerate(anchors)
        for slab in slabs
    ]


def _raw_test(level: LevelPlan) -> tuple[np.ufunc, np.ufunc, Array]:
    """Returns a quick test that passes all values above the gate.

    That is a comparison, the choice of the value likelier to pass, and a threshold.
    """
    spec = level.gated.spec
    if spec.quantized and level.gate < spec.codes()[0]:
        return np.greater_equal, np.maximum, np.array(spec.codes()[0], spec.dtype)
    threshold = np.array(level.gate, spec.dtype)
    if spec.dtype != "float16":
        return np.greater, np.maximum, threshold
    # NumPy emulates float16 slowly, but its bit patterns are ordered like integers.
    # Equal values pass, as the threshold may have been rounded up.
    if np.signbit(threshold):
        return np.less_equal, np.minimum, threshold.view(np.uint16)
    lowest = np.maximum(threshold.view(np.int16), np.int16(1))
    return np.greater_equal, np.maximum, np.array(lowest)
