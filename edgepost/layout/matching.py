"""Checks a call's tensors against a Layout, and finds their batch and grid sizes."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from operator import attrgetter
from typing import Any, Sequence, Tuple

import numpy as np

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.layout.addressing import packed_image_size, shape_for
from edgepost.layout.geometry import Geometry
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array, Shape, Size

MAX_BATCH = 1024

_SHAPE_AND_TYPE = attrgetter("shape", "dtype")

Signature = Tuple[Tuple[Shape, Any], ...]  # each tensor's shape and dtype


def check_sequence(outputs: Any) -> None:
    """Refuses anything but a list or tuple of outputs."""
    if not isinstance(outputs, (list, tuple)):
        hint = (
            "A runtime returns None when inference has failed: look at its log."
            if outputs is None
            else "Pass them in the order of the specs."
        )
        found = "None" if outputs is None else f"a {type(outputs).__name__}"
        raise LayoutError(f"The outputs are {found}; expected a list of arrays. {hint}")


def host_array(output: Any) -> Array:
    """Returns an output as a C-contiguous NumPy array, copying only if it must."""
    if hasattr(output, "__cuda_array_interface__"):
        raise LayoutError(
            "An output is in GPU memory where a host array is needed. Copy it to the "
            "host, or post-process it with backend='cuda'."
        )
    if not hasattr(output, "__array__"):
        found = "None" if output is None else f"a {type(output).__name__}"
        raise LayoutError(
            f"An output is {found}; expected an array. Check that inference succeeded."
        )
    return np.ascontiguousarray(output)


def signature_of(arrays: Sequence[Array]) -> Signature:
    return (*map(_SHAPE_AND_TYPE, arrays),)  # tuple() would allocate twice


def match(
    layout: Layout, signature: Signature, input_size: Size | None
) -> tuple[int, Geometry]:
    """Returns the batch size, and the grids that these tensors hold."""
    if len(signature) != len(layout.tensors):
        raise LayoutError(
            f"Found {len(signature)} outputs; the layout has {len(layout.tensors)}. "
            "Pass all of the model's outputs, in the order of the specs."
        )
    shapes = [tuple(shape) for shape, _ in signature]
    for spec, (_, dtype) in zip(layout.tensors, signature):
        if np.dtype(dtype) != spec.dtype:
            raise LayoutError(
                f"Output {spec.name!r} is {np.dtype(dtype)}; the layout expects "
                f"{spec.dtype}. Pass the raw tensors, or give specs of this type."
            )
    rows = _rows_shown(layout, shapes)
    input_size = input_size or _size_shown(layout, shapes, rows)
    geometry = Geometry(layout, input_size, rows)
    batches = {
        _batch_of(layout.tensors[index], shapes[index], grid, input_size)
        for index, grid in geometry.held.items()
    }
    if len(batches) > 1 or not 0 < max(batches) <= MAX_BATCH:
        raise LayoutError(
            f"The outputs hold {sorted(batches)} images; expected the same number in "
            f"each, from 1 to {MAX_BATCH}."
        )
    return batches.pop(), geometry


def _extents(spec: TensorSpec, shape: Shape) -> dict[str, int]:
    """Returns the length of each axis, unless the shape is not this tensor's."""
    if spec.packing or len(shape) != len(spec.shape) or not all(shape):
        return {}
    shown = replace(spec, shape=shape)
    if shown.channels != spec.channels:
        return {}
    return dict(zip(spec.axes or "", shape))


def _rows_shown(layout: Layout, shapes: Sequence[Shape]) -> int:
    index = layout.levels[0].box.tensor
    spec = layout.tensors[index]
    return _extents(spec, shapes[index]).get("p") or spec.extent("p") or 0


def _size_shown(layout: Layout, shapes: Sequence[Shape], rows: int) -> Size | None:
    """Reads the input size off the finest grid, unless it is flat or packed."""
    level, masks = layout.levels[0], layout.prototypes
    index, stride = (
        (masks.tensor, masks.stride) if masks else (level.box.tensor, level.stride)
    )
    extents = _extents(layout.tensors[index], shapes[index])
    grid = extents.get("h", 0), extents.get("w", 0)
    if stride and all(grid) and grid != layout.geometry.held[index]:
        return checks.size("input_size", (grid[0] * stride, grid[1] * stride))
    if layout.needs_input_size and not stride and rows != layout.geometry.grids[0][1]:
        raise LayoutError(
            f"Output {layout.tensors[index].name!r} now has {rows} rows, and its "
            "values are fractions of the input. Pass input_size=(height, width)."
        )
    return layout.input_size


def _batch_of(
    spec: TensorSpec, shape: Shape, grid: Size, input_size: Size | None
) -> int:
    if spec.packing:
        image_size = packed_image_size(spec, spec.packing, grid)
        batch, rest = divmod(prod(shape), image_size)
        if not rest:
            return batch
        expected = f"{image_size} elements per image, padding included,"
    else:
        batch = shape[0] if len(shape) == len(spec.shape) and spec.extent("n") else 1
        if shape == shape_for(spec, batch, grid):
            return batch
        expected = f"{list(shape_for(spec, batch, grid))} ({spec.axes})"
    remedy = "Pass the outputs for that input, in the order of the specs"
    if spec.packing or spec.extent("p"):
        remedy += ", with input_size=(height, width) if that has changed"
    if input_size:
        expected += " for an input of {}x{}".format(*input_size)
    raise LayoutError(
        f"Output {spec.name!r} has shape {list(shape)}; the layout expects {expected}. "
        f"{remedy}."
    )
