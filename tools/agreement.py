"""Tells whether a peer did the same work."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgepost import Detections
from edgepost.layout.options import Options
from edgepost.types import Array

# Peers round differently, which can move an overlap across the threshold.
LEAST_AGREEMENT = 0.995
# Ultralytics cuts the padding off at whole prototype pixels, which moves thin masks.
_MASK_OVERLAP = 0.8
_TOLERANCE = [0.01, 0.01, 0.01, 0.01, 1e-5, 0]


def agreement(result: Any, expected: Detections) -> tuple[int, int]:
    """Counts one image's rows that match an expected one, and the longer list.

    A result is Detections, or rows; or rows and their masks.
    """
    masks = None
    if isinstance(result, Detections):
        result, masks = _rows(result), result.mask
    elif isinstance(result, tuple):
        result, masks = result
    rows = result[np.argsort(-result[:, 4], kind="stable")[: Options.max_det], :6]
    wanted = _rows(expected)
    if len(rows) == len(wanted) == Options.max_det:  # any of the last ties may be cut
        rows, wanted = (x[x[:, 4] > wanted[-1, 4] + 1e-5] for x in (rows, wanted))
    close = (np.abs(rows[:, None] - wanted) <= _TOLERANCE).all(axis=2)
    for row, column in np.argwhere(close) if masks is not None else ():
        one, other = masks[row], expected.mask[column]
        either = np.count_nonzero(one | other)
        close[row, column] = np.count_nonzero(one & other) >= _MASK_OVERLAP * either
    return int(close.any(axis=0).sum()), max(len(rows), len(wanted))


def _rows(found: Detections) -> Array:
    boxes = found.xyxy if found.xywhr is None else found.xywhr[:, :4]
    return np.column_stack([boxes, found.confidence, found.class_id])
