"""Finds the cells whose raw objectness, or best class, leaves them a chance."""

from __future__ import annotations

from typing import Callable, Sequence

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
        self._accumulates = any(scan.side_by_side for scan in self._scans)

    def open_cells(self, arrays: Sequence[Array], image: int) -> Array:
        """Returns the numbers of the cells that pass, rising."""
        if self._accumulates:
            self._mask.fill(False)
        for scan in self._scans:
            tensor, shape, dtype, start, image_step, strides = scan.view
            start += image * image_step
            scan.judge(np.ndarray(shape, dtype, arrays[tensor], start, strides))
        return self._mask.nonzero()[0]


class _Scan:
    """One strided view of raw values, and the cheapest way to its cells' verdicts.

    NumPy is quick along the last axis and slow when that is short, so the way depends
    on whether a cell's channels lie in planes or side by side.
    """

    def __init__(
        self, level: LevelPlan, slab: Slab, verdicts: Array, alone: bool
    ) -> None:
        address = level.gated.address
        self._compare, better, self._threshold = _raw_test(level)
        self._best_of = better.reduce
        dtype, size = self._threshold.dtype, self._threshold.itemsize
        self.side_by_side = slab.shape[-1] > 1 or not alone
        start, shape, steps = slab
        if steps[1] == shape[2] * steps[2]:  # rows without padding are one long row
            shape, steps = (
                (shape[0], shape[1] * shape[2], shape[3]),
                (steps[0], *steps[2:]),
            )
        if not self.side_by_side:
            shape, steps = shape[:-1], steps[:-1]
        strides = tuple(step * size for step in steps)
        image_step = address.image_step * size
        self.view = address.tensor, shape, dtype, start * size, image_step, strides

        self.judge: Callable[[Array], object]
        self._best = np.empty(shape[1:], dtype)
        if self.side_by_side:
            self.judge, self._verdicts = self._trace_hits, verdicts.ravel()
            self._hits = np.empty(shape[1:], bool)
        elif len(verdicts) == shape[0]:
            self.judge, self._verdicts = self._compare_all, verdicts.reshape(shape)
        else:
            self.judge, self._verdicts = self._compare_best, verdicts.reshape(shape[1:])

    def _compare_all(self, values: Array) -> None:
        self._compare(values, self._threshold, self._verdicts)

    def _compare_best(self, planes: Array) -> None:
        best = self._best_of(planes, 0, None, self._best)
        self._compare(best, self._threshold, self._verdicts)

    def _trace_hits(self, blocks: Array) -> None:
        """Compares every channel, and traces the few that pass back to their cells."""
        best = (
            self._best_of(blocks, 0, None, self._best) if len(blocks) > 1 else blocks[0]
        )
        (hits,) = self._compare(best, self._threshold, self._hits).ravel().nonzero()
        self._verdicts[hits // best.shape[-1]] = True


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
    if spec.quantized:
        return np.greater, np.maximum, threshold
    # NumPy is quicker on integers, and a float's bit patterns are ordered like them.
    # Equal values pass, as the threshold may have been rounded up.
    if np.signbit(threshold):
        return np.less_equal, np.minimum, threshold.view(f"u{threshold.itemsize}")
    bits = threshold.view(f"i{threshold.itemsize}")
    return np.greater_equal, np.maximum, np.array(max(bits, 1), bits.dtype)
