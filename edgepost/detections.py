"""The result of post-processing one image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from edgepost.errors import BackendError, OptionError
from edgepost.masks import MaskLogits
from edgepost.types import Array

if TYPE_CHECKING:
    import supervision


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

    def to_supervision(
        self, names: Sequence[str] | None = None
    ) -> supervision.Detections:
        """Returns the same for Roboflow's supervision, which shares the arrays.

        Its `data` holds "class_name" if `names` are given, the corners of rotated
        boxes as "xyxyxyxy", and "keypoints".
        """
        try:
            import supervision
        except ImportError as error:
            raise BackendError(
                f"to_supervision() needs the supervision package: {error}. Run: "
                "pip install supervision"
            ) from None
        data: dict[str, Any] = {}
        if names is not None:
            data["class_name"] = _class_names(self.class_id.tolist(), names)
        if self.xywhr is not None:
            data["xyxyxyxy"] = rotated_corners(self.xywhr)
        if self.keypoints is not None:
            data["keypoints"] = self.keypoints
        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self.mask,
            confidence=self.confidence,
            class_id=self.class_id,
            tracker_id=self.tracker_id,
            data=data,
        )


def _class_names(class_ids: list[int], names: Sequence[str]) -> Array:
    if isinstance(names, str) or max(class_ids, default=-1) >= len(names):
        raise OptionError(
            f"names does not list a name for each of the classes found, "
            f"{sorted(set(class_ids))}. Give all the model's names: detector.names."
        )
    return np.array([names[class_id] for class_id in class_ids], str)


def rotated_corners(xywhr: Array) -> Array:
    """Returns the corners of rotated boxes as (N, 4, 2), in order around each."""
    x, y, width, height, angle = xywhr.T[..., None]
    diagonals = width * [-0.5, 0.5, 0.5, -0.5] + 1j * height * [-0.5, -0.5, 0.5, 0.5]
    corners = x + 1j * y + diagonals * np.exp(1j * angle)
    return np.stack([corners.real, corners.imag], axis=-1).astype(np.float32)
