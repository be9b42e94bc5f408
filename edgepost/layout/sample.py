"""Reads one frame's outputs through a layout, so that the data can test it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Iterator, Sequence

import numpy as np

from edgepost.layout.addressing import locate
from edgepost.layout.geometry import Geometry
from edgepost.layout.matching import check_sequence, host_array, match
from edgepost.layout.model import Field, Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array, Size

_TYPICAL_CELLS = 300
_PRIME = 1_000_003  # steps of this fall on no pattern of the grid


@dataclass(frozen=True, eq=False)
class Values:
    """Real values, in blocks of (channel, cell). What is not finite reads as 0."""

    blocks: list[Array]
    low: Array
    high: Array

    @cached_property
    def typical(self) -> Array:
        """Some hundreds of cells from each block."""
        return np.hstack(
            [
                block[:, np.arange(_TYPICAL_CELLS) * _PRIME % block.shape[1]]
                for block in self.blocks
            ]
        )


class Sample:
    """Converts each tensor once, for all the layouts that are tried on it."""

    def __init__(self, outputs: Sequence[Any]) -> None:
        check_sequence(outputs)
        self._arrays = [host_array(output) for output in outputs]
        self._tensors: dict[tuple[int, TensorSpec], Values] = {}

    def fields(self, layout: Layout) -> dict[str, Values]:
        """Returns the first image's values by role: a block per tensor and anchor."""
        geometry = self._geometry(layout)
        found = {
            role: self._field(layout, geometry, role)
            for role in layout.levels[0].fields
        }
        if "row_count" in found:  # the rows past it may hold anything
            count = max(int(found.pop("row_count").high[0]), 0)
            for role, values in found.items():
                used = np.pad(values.blocks[0][:, :count], [(0, 0), (0, 1)])
                found[role] = _with_extremes([used])
        return found

    def score_maps(self, layout: Layout) -> Iterator[Array]:
        """Yields each level's class scores as (class, row, column)."""
        geometry = self._geometry(layout)
        for level, grid, first in zip(
            layout.levels, geometry.grids, geometry.first_cells
        ):
            field = level.classes
            (block,) = self._tensor(layout, geometry.held[field.tensor], field).blocks
            scores = block[field.channel :][: field.count, first[field.tensor] :]
            yield scores[:, : grid[0] * grid[1]].reshape(-1, *grid)

    def _geometry(self, layout: Layout) -> Geometry:
        signature = tuple((array.shape, array.dtype) for array in self._arrays)
        return match(layout, signature, None)[1]

    def _field(self, layout: Layout, geometry: Geometry, role: str) -> Values:
        blocks, lows, highs = [], [], []
        for field, anchors in {
            level.fields[role]: level.boxes_per_cell for level in layout.levels
        }.items():
            whole = self._tensor(layout, geometry.held[field.tensor], field)
            for anchor in range(anchors):
                block = anchor % len(whole.blocks)
                start = field.channel + anchor * field.anchor_step
                channels = slice(start, start + field.count)
                blocks.append(whole.blocks[block][channels])
                lows.append(whole.low[block, channels])
                highs.append(whole.high[block, channels])
        return Values(blocks, np.min(lows, axis=0), np.max(highs, axis=0))

    def _tensor(self, layout: Layout, grid: Size, field: Field) -> Values:
        """Returns all channels, with the extremes of each block apart."""
        spec, array = layout.tensors[field.tensor], self._arrays[field.tensor]
        if (field.tensor, spec) not in self._tensors:
            anchors = spec.extent("a") or 1
            address = locate(spec, Field(0, 0, spec.channels), anchors, grid)
            real = np.stack(
                [
                    spec.dequantize(address.planes(array, anchor=anchor))
                    for anchor in range(anchors)
                ]
            ).reshape(anchors, spec.channels, -1)
            if not spec.quantized:
                real[~np.isfinite(real)] = 0
            values = Values(list(real), real.min(axis=2), real.max(axis=2))
            self._tensors[field.tensor, spec] = values
        return self._tensors[field.tensor, spec]


def _with_extremes(blocks: list[Array]) -> Values:
    joined = np.hstack(blocks)
    return Values(blocks, joined.min(axis=1), joined.max(axis=1))
