"""Reads one frame's outputs through a layout, so that the data can test it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Iterator, Sequence

import numpy as np

from edgepost.layout.addressing import locate
from edgepost.layout.geometry import Geometry
from edgepost.layout.matching import check_sequence, host_array, match, signature_of
from edgepost.layout.model import Field, Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array

_TYPICAL_CELLS = 300
_PRIME = 1_000_003  # steps of this fall on no pattern of the grid


@dataclass(frozen=True, eq=False)
class Block:
    """Stored values as (channel, cell), and each channel's real extremes.

    Real values rise with the codes, so few of those are ever converted.
    """

    spec: TensorSpec
    raw: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, spec: TensorSpec, raw: Array) -> Block:
        """What is not finite reads as 0."""
        if raw.dtype == np.float16:  # NumPy is slow to compare those
            raw = raw.astype(np.float32)
        low, high = spec.dequantize(np.stack([raw.min(axis=1), raw.max(axis=1)]))
        if raw.dtype.kind == "f" and not np.isfinite([low, high]).all():
            return cls.of(spec, np.where(np.isfinite(raw), raw, 0))
        return cls(spec, raw, low, high)

    def channels(self, first: int, count: int) -> Block:
        run = slice(first, first + count)
        return Block(self.spec, self.raw[run], self.low[run], self.high[run])

    def real(self, index: Any = slice(None)) -> Array:
        return self.spec.dequantize(self.raw[index])


class Values:
    """One field: a block per tensor and anchor, and each channel's extremes in all."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.low: Array = np.min([block.low for block in blocks], axis=0)
        self.high: Array = np.max([block.high for block in blocks], axis=0)

    @cached_property
    def typical(self) -> Array:
        """The real values of some hundreds of cells from each block."""
        cells = np.arange(_TYPICAL_CELLS) * _PRIME
        return np.hstack(
            [each.real(np.s_[:, cells % each.raw.shape[1]]) for each in self.blocks]
        )


class Sample:
    """Scans each tensor once, for all the layouts that are tried on it."""

    def __init__(self, outputs: Sequence[Any]) -> None:
        check_sequence(outputs)
        self._arrays = [host_array(output) for output in outputs]
        self._tensors: dict[tuple[int, TensorSpec], list[Block]] = {}

    def fields(self, layout: Layout) -> dict[str, Values]:
        """Returns the first image's values by role."""
        geometry = self._geometry(layout)
        found = {
            role: self._field(layout, geometry, role)
            for role in layout.levels[0].fields
        }
        if "row_count" in found:  # the rows past it may hold anything
            count = max(int(found.pop("row_count").high[0]), 0)
            for role, values in found.items():
                used = np.pad(values.blocks[0].real()[:, :count], [(0, 0), (0, 1)])
                spec = TensorSpec(role, used.shape, "float32")
                found[role] = Values([Block.of(spec, used)])
        return found

    def score_maps(self, layout: Layout) -> Iterator[tuple[TensorSpec, Array]]:
        """Yields each level's tensor, and its stored scores as (class, row, column)."""
        geometry = self._geometry(layout)
        for level, grid, first in zip(
            layout.levels, geometry.grids, geometry.first_cells
        ):
            field = level.classes
            (block,) = self._tensor(layout, geometry, field.tensor)
            scores = block.raw[field.channel :][: field.count, first[field.tensor] :]
            yield block.spec, scores[:, : grid[0] * grid[1]].reshape(-1, *grid)

    def _geometry(self, layout: Layout) -> Geometry:
        return match(layout, signature_of(self._arrays), None)[1]

    def _field(self, layout: Layout, geometry: Geometry, role: str) -> Values:
        blocks = []
        for field, anchors in {
            level.fields[role]: level.boxes_per_cell for level in layout.levels
        }.items():
            whole = self._tensor(layout, geometry, field.tensor)
            for anchor in range(anchors):
                first = field.channel + anchor * field.anchor_step
                blocks.append(whole[anchor % len(whole)].channels(first, field.count))
        return Values(blocks)

    def _tensor(self, layout: Layout, geometry: Geometry, index: int) -> list[Block]:
        """Returns all channels, in a block for each place on an anchor axis."""
        spec, array = layout.tensors[index], self._arrays[index]
        if (index, spec) not in self._tensors:
            anchors, whole = spec.extent("a") or 1, Field(0, 0, spec.channels)
            address = locate(spec, whole, anchors, geometry.held[index])
            planes = (address.planes(array, anchor=n) for n in range(anchors))
            self._tensors[index, spec] = [
                Block.of(spec, each.reshape(spec.channels, -1)) for each in planes
            ]
        return self._tensors[index, spec]
