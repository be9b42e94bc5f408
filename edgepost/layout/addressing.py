"""Reduces every memory order to the same few steps, so nothing is ever repacked."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from edgepost.layout.model import Field
from edgepost.layout.tensors import Packing, TensorSpec
from edgepost.types import Array, Shape, Size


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

    def read(self, array: Array) -> Array:
        """Copies out the first image's raw values as (anchor, cell, channel)."""
        index = self.offsets[:, None, :] + self.cell_offsets()[:, None]
        values: Array = array.ravel().take(index)
        return values


def locate(spec: TensorSpec, field: Field, anchors: int, grid: Size) -> Address:
    """Finds a field in a tensor that holds `grid` cells."""
    anchor = np.arange(anchors)[:, None]
    channel = field.channel + anchor * field.anchor_step + np.arange(field.count)
    if spec.packing:
        block, row, plane, size = _packed_extents(spec, spec.packing, grid)
        offsets = channel // block * plane * block + channel % block
        return Address(field.tensor, offsets, grid, size, row * block, block)

    shape = shape_for(spec, 1, grid)
    step = {axis: prod(shape[i + 1 :]) for i, axis in enumerate(spec.axes or "")}
    column_step = step["p"] if "p" in step else step["w"]
    row_step = step.get("h", grid[1] * column_step)
    offsets = anchor * step.get("a", 0) + channel * step["c"]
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
    channels = _round_up(spec.extent("c") or 0, packing.channel_align)
    # NHWC is the blocked order with a single block.
    block = channels if spec.axes == "nhwc" else packing.channel_block
    row = _round_up(grid[1], packing.row_align)
    plane = _round_up(grid[0] * row, packing.plane_align)
    return block, row, plane, _round_up(channels, block) * plane


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
