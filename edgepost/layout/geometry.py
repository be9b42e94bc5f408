"""The grids that a Layout has at one input size."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

from edgepost.layout.tensors import TensorSpec
from edgepost.types import Size

if TYPE_CHECKING:
    from edgepost.layout.model import Layout


class Geometry:
    """Built from an input size, and the number of rows if the boxes are decoded.

    Attributes:
        grids: Each level's rows and columns.
        held: For each tensor in use, all its cells. A flat one has them in one row.
        first_cells: For each level, where its cells begin in each tensor.
    """

    def __init__(self, layout: Layout, input_size: Size | None, rows: int) -> None:
        self.input_size = input_size
        self.grids = [
            grid_of(input_size, level.stride)
            if input_size and level.stride
            else (1, rows)
            for level in layout.levels
        ]
        self.held: dict[int, Size] = {}
        self.first_cells: list[dict[int, int]] = []
        for level, grid in zip(layout.levels, self.grids):
            tensors = {field.tensor for field in level.fields.values()}
            first = {tensor: self.held.get(tensor, (0, 0))[1] for tensor in tensors}
            self.first_cells.append(first)
            for tensor, before in first.items():
                flat = before or layout.tensors[tensor].extent("p")
                self.held[tensor] = (1, before + grid[0] * grid[1]) if flat else grid
        if layout.prototypes and input_size:
            grid = grid_of(input_size, layout.prototypes.stride)
            self.held[layout.prototypes.tensor] = grid


def grid_of(input_size: Size, stride: int) -> Size:
    """Returns the rows and columns of cells that cover an input."""
    return -(-input_size[0] // stride), -(-input_size[1] // stride)


def count_cells(input_size: Size, strides: Iterable[int]) -> int:
    """Returns the cells of all these levels together."""
    grids = (grid_of(input_size, stride) for stride in strides)
    return sum(rows * columns for rows, columns in grids)


def has_grid(spec: TensorSpec, grid: Size) -> bool:
    """Tells whether a tensor holds just these rows and columns of cells."""
    if spec.extent("p"):
        return spec.extent("p") == grid[0] * grid[1]
    return (spec.extent("h"), spec.extent("w")) == grid
