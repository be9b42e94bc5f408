"""Reduces every memory order to the same few steps, so nothing is ever repacked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from edgepost.layout.model import Field
from edgepost.layout.tensors import Packing, TensorSpec
from edgepost.types import Array, Shape, Size


class Slab(NamedTuple):
    """Evenly spaced channels, as (block, row, column, channel within the block)."""

    start: int
    shape: Shape
    steps: Shape


@dataclass(frozen=True, eq=False)
class Address:
    """Where a field's values lie in a tensor's flat memory, counted in elements.

    A value is at `offsets[anchor, channel] + image * image_step + row * row_step +
    column * column_step`.
    """

    tensor: int
    offsets: Array
    grid: Size
    image_step: int
    row_step: int
    column_step: int

    def cell_offsets(self) -> Array:
        """Returns the offset of each cell from the first, row by row."""
        rows = np.arange(self.grid[0]) * self.row_step
        columns = np.arange(self.grid[1]) * self.column_step
        return np.add.outer(rows, columns).ravel()

    def planes(self, array: Array, image: int = 0, anchor: int = 0) -> Array:
        """Returns raw values as (channel, row, column); a view, unless blocked."""
        parts = []
        for slab in self.slabs[anchor]:
            start = (slab.start + image * self.image_step) * array.itemsize
            strides = [step * array.itemsize for step in slab.steps]
            view: Array = np.ndarray(slab.shape, array.dtype, array, start, strides)
            view = view.transpose(0, 3, 1, 2)
            parts.append(view.reshape(-1, *view.shape[2:]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @cached_property
    def slabs(self) -> list[list[Slab]]:
        """Per anchor, views that hold its channels in order: one, unless blocked."""
        return [self._slabs(offsets) for offsets in self.offsets]

    def _slabs(self, offsets: Array) -> list[Slab]:
        runs = np.split(offsets, np.flatnonzero(np.diff(offsets) != 1) + 1)
        slabs = []
        for length, group in groupby(runs, len):
            starts = [int(run[0]) for run in group]
            gap = starts[1] - starts[0] if starts[1:] else 0
            steps = gap, self.row_step, self.column_step, 1
            slabs.append(Slab(starts[0], (len(starts), *self.grid, length), steps))
        return slabs


def locate(
    spec: TensorSpec,
    field: Field,
    anchors: int,
    grid: Size,
    held: Size | None = None,
    first_cell: int = 0,
) -> Address:
    """Finds a field of `grid` cells, which may be only some of those `held`."""
    anchor = np.arange(anchors)[:, None]
    channel = field.channel + anchor * field.anchor_step + np.arange(field.count)
    if spec.packing:
        block, row, plane, size = _packed_extents(spec, spec.packing, grid)
        offsets = channel // block * plane * block + channel % block
        return Address(field.tensor, offsets, grid, size, row * block, block)

    shape = shape_for(spec, 1, held or grid)
    # An axis of length 1 is never stepped along, and of two c axes the later counts.
    step = {
        axis: prod(shape[index + 1 :])
        for index, axis in enumerate(spec.axes or "")
        if shape[index] > 1
    }
    column_step = step.get("p") or step.get("w", 0)
    row_step = step.get("h", grid[1] * column_step)
    offsets = anchor * step.get("a", 0) + channel * step.get("c", 0)
    offsets += first_cell * column_step
    return Address(field.tensor, offsets, grid, prod(shape), row_step, column_step)


def shape_for(spec: TensorSpec, batch: int, grid: Size) -> Shape:
    """Returns the tensor's logical shape at another batch and grid size."""
    free = {"n": batch, "h": grid[0], "w": grid[1], "p": grid[0] * grid[1]}
    return tuple(free.get(*axis) for axis in zip(spec.axes or "", spec.shape))


def packed_image_size(spec: TensorSpec, packing: Packing, grid: Size) -> int:
    """Returns the elements that one image takes, padding included."""
    return _packed_extents(spec, packing, grid)[-1]


def _packed_extents(
    spec: TensorSpec, packing: Packing, grid: Size
) -> tuple[int, int, int, int]:
    """Returns channels per block, cells per row and plane, and elements per image."""
    channels = _round_up(spec.channels, packing.channel_align)
    # NHWC is the blocked order with a single block.
    block = channels if spec.axes == "nhwc" else packing.channel_block
    row = _round_up(grid[1], packing.row_align)
    plane = _round_up(grid[0] * row, packing.plane_align)
    return block, row, plane, _round_up(channels, block) * plane


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
