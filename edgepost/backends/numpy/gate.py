"""Finds the cells whose raw objectness leaves them a chance."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from edgepost.layout.plan import LevelPlan, Plan
from edgepost.types import Array, Shape


class _Comparison(NamedTuple):
    """One strided view of objectness values, and where its verdicts go."""

    tensor: int
    dtype: np.dtype[np.generic]
    start: int
    image_step: int
    strides: Shape
    compare: np.ufunc
    threshold: Array
    verdicts: Array


class Gate:
    """Compares all objectness planes into one mask, which it owns."""

    def __init__(self, plan: Plan) -> None:
        self._mask = np.zeros(plan.cell_count, bool)
        self._comparisons = [
            comparison
            for level in plan.levels
            for comparison in _comparisons(level, self._mask)
        ]

    def open_cells(self, arrays: Sequence[Array], image: int) -> Array:
        """Returns the numbers of the cells that pass, rising."""
        for (
            tensor,
            dtype,
            start,
            step,
            strides,
            compare,
            limit,
            out,
        ) in self._comparisons:
            start += image * step
            view: Array = np.ndarray(out.shape, dtype, arrays[tensor], start, strides)
            compare(view, limit, out)
        return self._mask.nonzero()[0]


def _comparisons(level: LevelPlan, mask: Array) -> list[_Comparison]:
    address = level.objectness.address
    compare, threshold = _raw_test(level)
    size = threshold.itemsize
    verdicts = mask[level.first_cell :][: level.cell_count].reshape(-1, *level.grid)
    starts = address.offsets[:, 0].tolist()
    gaps = set(np.diff(starts).tolist()) or {0}
    # Blocked channels leave the anchors unevenly spaced: each needs its own view.
    parts = [verdicts] if len(gaps) == 1 else np.split(verdicts, len(starts))
    steps = (min(gaps), address.row_step, address.column_step)
    return [
        _Comparison(
            address.tensor,
            threshold.dtype,
            start * size,
            address.image_step * size,
            tuple(step * size for step in steps),
            compare,
            threshold,
            part,
        )
        for start, part in zip(starts, parts)
    ]


def _raw_test(level: LevelPlan) -> tuple[np.ufunc, Array]:
    """Returns a quick test that passes all values above the gate."""
    spec = level.objectness.spec
    if spec.quantized:
        if level.gate < spec.codes()[0]:
            return np.greater_equal, np.array(spec.codes()[0], spec.dtype)
        return np.greater, np.array(level.gate, spec.dtype)
    threshold = np.array(level.gate, spec.dtype)
    if spec.dtype == "float32":
        return np.greater, threshold
    # NumPy emulates float16 slowly, but its bit patterns are ordered like integers.
    # Equal values pass, as the threshold may have been rounded up.
    if np.signbit(threshold):
        return np.less_equal, threshold.view(np.uint16)
    return np.greater_equal, np.maximum(threshold.view(np.int16), np.int16(1))
