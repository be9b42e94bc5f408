"""Fetches chosen cells' raw values from all levels."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Sequence

import numpy as np

from edgepost.layout.plan import Reading
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array


class Gather:
    """Fetches some fields side by side, given as their Readings per level.

    Rows are raw codes if every tensor is 8-bit, and real values otherwise.
    """

    def __init__(self, levels: Sequence[Sequence[Reading]], real: bool = False) -> None:
        self.gives_codes = not real and all(
            reading.spec.quantized for fields in levels for reading in fields
        )
        self._runs = [
            (
                np.concatenate([_cell_starts(reading) for reading in run]),
                [_LevelGather(reading, self.gives_codes) for reading in run],
            )
            for run in _runs(levels)
        ]
        self._level_ends = np.cumsum([len(_cell_starts(each[0])) for each in levels])

    @classmethod
    def of_real(cls, readings: Sequence[Reading]) -> Gather:
        """Fetches the real values of one field."""
        return cls([[reading] for reading in readings], real=True)

    def rows(self, arrays: Sequence[Array], image: int, cells: Array) -> Array:
        """Returns a row for each of `cells`, which must not fall or be empty."""
        if len(self._level_ends) == 1:
            ends = [len(cells)]
        else:
            ends = cells.searchsorted(self._level_ends).tolist()
        columns = []
        for cell_starts, levels in self._runs:
            starts, parts, begin = cell_starts.take(cells), [], 0
            for level, end in zip(levels, ends):
                if end > begin:
                    parts.append(level.rows(arrays, image, starts[begin:end]))
                begin = end
            columns.append(parts[0] if len(parts) == 1 else np.concatenate(parts))
        return columns[0] if len(columns) == 1 else np.concatenate(columns, 1)


class _LevelGather:
    def __init__(self, reading: Reading, keep_codes: bool) -> None:
        address = reading.address
        self._convert = None if keep_codes else _to_real(reading.spec)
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
        return self._convert(rows) if self._convert else rows


def _to_real(spec: TensorSpec) -> Callable[[Array], Array] | None:
    if spec.quantized:  # negative codes index from the end
        return np.roll(spec.dequantize(spec.codes()), spec.codes()[0]).take
    return None if spec.dtype == "float32" else spec.dequantize


def _cell_starts(reading: Reading) -> Array:
    address = reading.address
    return np.add.outer(address.offsets[:, 0], address.cell_offsets()).ravel()


def _runs(levels: Sequence[Sequence[Reading]]) -> list[list[Reading]]:
    """Joins fields that follow each other in one tensor, to be fetched at once."""
    runs: list[list[Reading]] = []
    for readings in zip(*levels):
        if runs and all(map(_follows, readings, runs[-1])):
            runs[-1] = [*map(_joined, runs[-1], readings)]
        else:
            runs.append([*readings])
    return runs


def _follows(later: Reading, earlier: Reading) -> bool:
    after = earlier.field.channel + earlier.address.offsets.shape[1]
    return (later.field.tensor, later.field.channel, later.field.anchor_step) == (
        earlier.field.tensor,
        after,
        earlier.field.anchor_step,
    )


def _joined(earlier: Reading, later: Reading) -> Reading:
    offsets = np.hstack([earlier.address.offsets, later.address.offsets])
    return replace(earlier, address=replace(earlier.address, offsets=offsets))
