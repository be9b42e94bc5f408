"""The result of post-processing one image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgepost.masks import MaskLogits
from edgepost.types import Array


@dataclass(eq=False)
class Detections:
    """Parallel arrays, best score first. They belong to the caller.

    What a model's task does not give is None.

    Attributes:
        xyxy: Left, top, right and bottom of each box; float32, (N, 4). For a rotated
            box, those of the upright box around it.
        confidence: Scores; float32, (N,).
        class_id: Indices into the class names; int64, (N,).
        keypoints: x, y and confidence; float32, (N, K, 3).
        xywhr: Centre, size and clockwise angle in radians; float32, (N, 5).
        mask_logits: What `mask` is made from.
        tracker_id: From a tracker; int64, (N,), and -1 for a box without a track.
    """

    xyxy: Array
    confidence: Array
    class_id: Array
    keypoints: Array | None = None
    xywhr: Array | None = None
    mask_logits: MaskLogits | None = None
    tracker_id: Array | None = None

    @cached_property
    def mask(self) -> Array | None:
        """Booleans, (N, H, W), in the same pixels as the boxes; built on first use."""
        return self.mask_logits.stack() if self.mask_logits else None

    def __len__(self) -> int:
        return len(self.confidence)


def rotated_corners(xywhr: Array) -> Array:
    """Returns the corners of rotated boxes as (N, 4, 2), in order around each."""
    x, y, width, height, angle = xywhr.T[..., None]
    diagonals = width * [-0.5, 0.5, 0.5, -0.5] + 1j * height * [-0.5, -0.5, 0.5, 0.5]
    corners = x + 1j * y + diagonals * np.exp(1j * angle)
    return np.stack([corners.real, corners.imag], axis=-1).astype(np.float32)
