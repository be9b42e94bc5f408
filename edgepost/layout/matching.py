"""Checks a call's tensors against a Layout, and finds their batch and grid sizes."""

from __future__ import annotations

from math import prod
from typing import Any, Sequence, Tuple

import numpy as np

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.layout.addressing import packed_image_size, shape_for
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array, Shape, Size

MAX_BATCH = 1024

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


def match(
    layout: Layout, signature: Signature, input_size: Size | None
) -> tuple[int, Size]:
    """Returns the batch size, and an input size that gives these tensors' grids."""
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
    if input_size is None:
        input_size = _size_shown(layout, shapes)
    input_size = checks.size("input_size", input_size)
    grids = {
        field.tensor: level.grid(input_size)
        for level in layout.levels
        for field in level.fields.values()
    }
    batches = {
        _batch_of(layout.tensors[index], shapes[index], grid, input_size)
        for index, grid in grids.items()
    }
    if len(batches) > 1 or not 0 < max(batches) <= MAX_BATCH:
        raise LayoutError(
            f"The outputs hold {sorted(batches)} images; expected the same number in "
            f"each, from 1 to {MAX_BATCH}."
        )
    return batches.pop(), input_size


def _size_shown(layout: Layout, shapes: Sequence[Shape]) -> Size:
    """Reads the input size off the finest grid, unless it is flat or packed."""
    level = layout.levels[0]
    spec, shape = layout.tensors[level.box.tensor], shapes[level.box.tensor]
    extents = dict(zip(spec.axes or "", shape))
    if spec.packing or len(shape) != len(spec.shape) or "h" not in extents:
        return layout.input_size
    if extents["c"] != spec.extent("c") or not all(shape):
        return layout.input_size
    return extents["h"] * level.stride, extents["w"] * level.stride


def _batch_of(spec: TensorSpec, shape: Shape, grid: Size, input_size: Size) -> int:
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
    raise LayoutError(
        f"Output {spec.name!r} has shape {list(shape)}; the layout expects {expected} "
        f"for an input of {input_size[0]}x{input_size[1]}. {remedy}."
    )
