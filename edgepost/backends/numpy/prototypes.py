"""Mixes mask prototypes, only where a box needs them."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.layout.plan import Plan
from edgepost.masks import Bounds
from edgepost.types import Array

_MASKS_AT_ONCE = 32


def mix(
    plan: Plan,
    arrays: Sequence[Array],
    image: int,
    coefficients: Array,
    bounds: Sequence[Bounds],
) -> list[Array]:
    """Returns each box's logits within its bounds."""
    assert plan.prototypes
    spec, address = plan.prototypes.spec, plan.prototypes.address
    planes = address.planes(arrays[address.tensor], image)
    # Dequantizing is linear, so it can be done to the few coefficients.
    zero = 0
    if spec.quantized:
        coefficients, zero = coefficients * np.float32(spec.scale), spec.zero_point or 0
    offsets = np.add.reduce(coefficients, 1) * np.float32(-zero)

    windows = [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in bounds]
    area = sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in bounds)
    if area < (1 + len(bounds) / 16) * planes[0].size:
        return [
            _product(weights, planes[:, rows, columns]) + offset
            for weights, (rows, columns), offset in zip(coefficients, windows, offsets)
        ]
    # Boxes that cover the image many times over are cheaper as whole planes.
    planes = np.ascontiguousarray(planes, np.float32)
    whole = (
        logits
        for begin in range(0, len(bounds), _MASKS_AT_ONCE)
        for logits in _product(coefficients[begin:][:_MASKS_AT_ONCE], planes)
    )
    return [
        logits[window] + offset
        for logits, window, offset in zip(whole, windows, offsets)
    ]


def _product(weights: Array, planes: Array) -> Array:
    channels, rows, columns = planes.shape
    flat = np.ascontiguousarray(planes, np.float32).reshape(channels, rows * columns)
    logits: Array = weights.dot(flat).reshape(*weights.shape[:-1], rows, columns)
    return logits
