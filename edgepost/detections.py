"""The result of post-processing one image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgepost.types import Array


@dataclass(eq=False)
class Detections:
    """Parallel arrays, best score first. They belong to the caller.

    Attributes:
        xyxy: Left, top, right and bottom of each box; float32, (N, 4).
        confidence: Scores; float32, (N,).
        class_id: Indices into the class names; int64, (N,).
    """

    xyxy: Array
    confidence: Array
    class_id: Array

    @classmethod
    def empty(cls) -> Detections:
        return cls(
            np.empty((0, 4), np.float32), np.empty(0, np.float32), np.empty(0, np.int64)
        )

    def __len__(self) -> int:
        return len(self.confidence)
