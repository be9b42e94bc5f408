"""Works out the axis order and the strides of per-level head tensors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

from edgepost.errors import LayoutError
from edgepost.layout.model import grid_of, has_grid
from edgepost.layout.tensors import AXES, TensorSpec, describe
from edgepost.types import Size

STRIDES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
USUAL_STRIDES = (8, 16, 32)


@dataclass(frozen=True)
class Heads:
    """Tensors with their axes settled, and the stride of each."""

    specs: tuple[TensorSpec, ...]
    strides: tuple[int, ...]
    input_size: Size


def find_heads(
    specs: Sequence[TensorSpec], input_size: Size | None, same_channels: bool
) -> list[Heads]:
    """Returns every axis order under which the tensors are the grids of one input.

    Args:
        specs: One tensor per level, in any order.
        input_size: Height and width of the input, if known.
        same_channels: Whether all tensors must have as many channels.
    """
    orders = {
        tuple(replace(spec, axes=spec.axes or axes) for spec in specs): None
        for axes in AXES
        if all(spec.axes or axes in spec.possible_axes() for spec in specs)
    }
    found, size_would_help = [], False
    for ordered in orders:
        if same_channels and len({spec.extent("c") for spec in ordered}) > 1:
            continue
        size = input_size or _usual_input_size(ordered)
        size_would_help |= size is None and len({s.shape for s in specs}) == len(specs)
        strides = tuple(_stride(spec, size) if size else 0 for spec in ordered)
        if size and all(strides) and len(set(strides)) == len(strides):
            found.append(Heads(ordered, strides, size))
    if not found and size_would_help:
        raise LayoutError(
            f"The strides of {describe(specs)} cannot be told from their shapes. "
            "Pass input_size=(height, width)."
        )
    return found


def _usual_input_size(specs: Sequence[TensorSpec]) -> Size | None:
    """Three grids are strides 8, 16 and 32; four could as well be P2 as P6."""
    if len(specs) != len(USUAL_STRIDES) or any(spec.extent("p") for spec in specs):
        return None
    rows, columns = (max(spec.extent(axis) or 0 for spec in specs) for axis in "hw")
    size = rows * USUAL_STRIDES[0], columns * USUAL_STRIDES[0]
    return size if {_stride(spec, size) for spec in specs} == {*USUAL_STRIDES} else None


def _stride(spec: TensorSpec, input_size: Size) -> int:
    """Returns the smallest stride that gives the tensor's grid, or 0."""
    return next((s for s in STRIDES if has_grid(spec, grid_of(input_size, s))), 0)
