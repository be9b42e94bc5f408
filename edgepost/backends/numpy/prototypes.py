"""Mixes mask prototypes, only where a box needs them."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.layout.plan import Plan
from edgepost.types import Array

_MASKS_AT_ONCE = 32


def mix(
    plan: Plan,
    arrays: Sequence[Array],
    image: int,
    coefficients: Array,
    bounds: Array,
) -> list[Array]:
    """Returns each box's logits within its bounds: left, top, right and bottom."""
    assert plan.prototypes
    spec, address = plan.prototypes.spec, plan.prototypes.address
    array = arrays[address.tensor]
    windows = [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in bounds.tolist()]
    # Dequantizing is linear, so it can be done to the few coefficients.
    offsets = np.zeros(len(bounds), np.float32)
    if spec.quantized:
        coefficients = coefficients * np.float32(spec.scale)
        offsets -= coefficients.sum(axis=1) * np.float32(spec.zero_point)

    def product(weights: Array, planes: Array) -> Array:
        flat = np.ascontiguousarray(planes, np.float32).reshape(len(planes), -1)
        logits: Array = weights.dot(flat).reshape(-1, *planes.shape[1:])
        return logits

    area = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1).sum()
    if area < (1 + len(bounds) / 16) * address.grid[0] * address.grid[1]:
        return [
            product(weights, address.planes(array, image, 0, window))[0] + offset
            if window[0].start < window[0].stop and window[1].start < window[1].stop
            else np.empty((0, 0), np.float32)
            for weights, window, offset in zip(coefficients, windows, offsets)
        ]
    # Boxes that cover the image many times over are cheaper as whole planes.
    planes = np.ascontiguousarray(address.planes(array, image), np.float32)
    whole = (
        logits
        for begin in range(0, len(bounds), _MASKS_AT_ONCE)
        for logits in product(coefficients[begin:][:_MASKS_AT_ONCE], planes)
    )
    return [
        logits[window] + offset
        for logits, window, offset in zip(whole, windows, offsets)
    ]
