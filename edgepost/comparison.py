"""Tells whether two ways of running a model have found the same things."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgepost.detections import Detections
from edgepost.types import Array


def alike(expected: Detections, found: Detections, pixels: Any, score: Any) -> Array:
    """Tells for each expected detection which of those found are like it.

    `pixels` and `score` are the differences allowed: numbers, or columns.
    """
    pairs: Array = expected.class_id[:, None] == found.class_id
    pairs &= np.abs(expected.confidence[:, None] - found.confidence) <= score
    for ours, theirs in zip(expected.xyxy.T, found.xyxy.T):
        pairs &= np.abs(ours[:, None] - theirs) <= pixels
    return pairs


def recurs(expected: Detections, found: Detections, pixels: Any, score: Any) -> Array:
    """Tells for each expected detection whether one like it was found."""
    return np.asarray(alike(expected, found, pixels, score).any(axis=1))


def long_sides(detections: Detections) -> Array:
    """Returns each box's longer side, as a column."""
    corners = detections.xyxy.reshape(-1, 2, 2)
    return np.asarray(np.ptp(corners, axis=1).max(axis=1, keepdims=True))
