"""Completes the boxes that survive: angles, keypoints and masks, for both backends."""

from __future__ import annotations

from typing import Callable, List

import numpy as np

from edgepost.detections import Detections, rotated_corners
from edgepost.layout.codings import KEYPOINT_OFFSETS
from edgepost.layout.plan import Plan, activate
from edgepost.masks import Bounds, MaskLogits, crop_bounds
from edgepost.types import Array

# From coefficients and crop bounds to each crop's logits.
Mixer = Callable[[Array, List[Bounds]], List[Array]]


def add_extras(
    plan: Plan, found: Detections, cells: Array, values: Array, mix: Mixer
) -> None:
    """Takes for each box its cell and its extras: radians, or else real values."""
    if np.count_nonzero(np.isfinite(values)) < values.size:
        values = np.nan_to_num(values, posinf=0, neginf=0)
    if plan.prototypes and plan.input_size:
        size, grid = plan.input_size, plan.prototypes.address.grid
        scale, boxes = (grid[1] / size[1], grid[0] / size[0]), found.xyxy.tolist()
        bounds = [crop_bounds(box, scale, grid) for box in boxes]
        crops = mix(values, bounds) if boxes else []
        found.mask_logits = MaskLogits(crops, bounds, boxes, size, scale)
    elif plan.extras:
        found.keypoints = _keypoints(plan, cells, values)
    else:
        _turn(found, values)


def _turn(found: Detections, angles: Array) -> None:
    """Until here a rotated box has been its corners before the turn."""
    first, second = found.xyxy[:, :2], found.xyxy[:, 2:]
    found.xywhr = np.hstack([(first + second) / 2, second - first, angles])
    corners = rotated_corners(found.xywhr)
    found.xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])


def _keypoints(plan: Plan, cells: Array, values: Array) -> Array:
    layout = plan.layout
    count, per_point = layout.keypoint_shape or (0, 0)
    points = np.ones((len(cells), count, 3), np.float32)
    points[..., :per_point] = values.reshape(-1, count, per_point)
    if per_point == 3:
        field = plan.levels[0].readings["keypoints"].field
        points[..., 2] = activate(points[..., 2], field.activation)
    places = points[..., :2]
    if layout.keypoint_coding == "normalised" and plan.input_size:
        places *= np.array(plan.input_size[::-1], np.float32)
    elif layout.keypoint_coding in KEYPOINT_OFFSETS:
        factor, origin = KEYPOINT_OFFSETS[layout.keypoint_coding]
        place = plan.cell_places.take(cells, 0)[:, None]
        places *= np.float32(factor)
        places += place[..., :2] + np.float32(origin)
        places *= place[..., 2:]
    return points
