"""Tells logits from probabilities, by a tensor's range and by its data."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array

# Calibration may leave the range of a probability tensor a little wider than 0..1.
_RANGE_OF_PROBABILITIES = 1.1
_FLOAT_SLACK = 1e-3


def range_excludes_logits(spec: TensorSpec) -> bool:
    """Tells whether an 8-bit tensor can hold nothing much beyond -1..1."""
    if not spec.quantized:
        return False
    return bool(np.abs(spec.dequantize(spec.codes())).max() <= _RANGE_OF_PROBABILITIES)


def holds_logits(spec: TensorSpec, raw: Sequence[Array]) -> bool | None:
    """Judges raw values of one tensor. Returns None if they show nothing."""
    values = spec.dequantize(np.concatenate([part.ravel() for part in raw]))
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    slack = spec.scale if spec.quantized and spec.scale else _FLOAT_SLACK
    if values.min() < -slack or values.max() > max(1 + slack, _RANGE_OF_PROBABILITIES):
        return True
    return None if values.min() == values.max() else False
