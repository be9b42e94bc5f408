"""Fetches chosen cells' raw values from all levels."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from edgepost.layout.plan import Reading
from edgepost.types import Array


class Gather:
    """Fetches adjacent fields side by side, given as their Readings per level.

    Rows are raw codes if every level is 8-bit, and real values otherwise.
    """

    def __init__(self, levels: Sequence[Sequence[Reading]]) -> None:
        readings = [_joined(fields) for fields in levels]
        self.gives_codes = all(reading.spec.quantized for reading in readings)
        self._levels = [_LevelGather(r, self.gives_codes) for r in readings]
        self._cell_starts = np.concatenate(
            [
                np.add.outer(r.address.offsets[:, 0], r.address.cell_offsets()).ravel()
                for r in readings
            ]
        )
        counts = [len(r.address.offsets) * np.prod(r.address.grid) for r in readings]
        self._level_ends = np.cumsum(counts)

    def rows(self, arrays: Sequence[Array], image: int, cells: Array) -> Array:
        """Returns a row for each of `cells`, which must be rising and not empty."""
        starts = self._cell_starts.take(cells)
        parts, begin = [], 0
        for level, end in zip(
            self._levels, cells.searchsorted(self._level_ends).tolist()
        ):
            if end > begin:
                parts.append(level.rows(arrays, image, starts[begin:end]))
            begin = end
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _LevelGather:
    def __init__(self, reading: Reading, keep_codes: bool) -> None:
        address = reading.address
        self._spec = None if keep_codes else reading.spec
        self._tensor = address.tensor
        self._dtype = np.dtype(reading.spec.dtype)
        self._image_step = address.image_step
        spans = address.offsets - address.offsets[:, :1]
        steps = set(np.diff(spans).ravel().tolist()) or {0}
        if len(steps) == 1:
            # A window over every position, of which indexing copies just a few.
            self._spans = None
            self._shape = (address.image_step - int(spans[0, -1]), spans.shape[1])
            self._strides = (self._dtype.itemsize, self._dtype.itemsize * steps.pop())
        else:
            # Blocked channels: an anchor's spacing depends on where in its block it
            # starts, and that can be read from a cell's start.
            block = address.column_step
            self._spans = np.zeros((block, spans.shape[1]), np.intp)
            self._spans[address.offsets[:, 0] % block] = spans

    def rows(self, arrays: Sequence[Array], image: int, starts: Array) -> Array:
        array, origin = arrays[self._tensor], image * self._image_step
        rows: Array
        if self._spans is None:
            origin *= self._strides[0]
            rows = np.ndarray(self._shape, self._dtype, array, origin, self._strides)
            rows = rows[starts]
        else:
            index = self._spans.take(starts % len(self._spans), axis=0)
            index += starts[:, None]
            rows = array.ravel()[origin:].take(index)
        return rows if self._spec is None else self._spec.dequantize(rows)


def _joined(fields: Sequence[Reading]) -> Reading:
    offsets = np.hstack([field.address.offsets for field in fields])
    return replace(fields[0], address=replace(fields[0].address, offsets=offsets))
