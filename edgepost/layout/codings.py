"""The ways in which exports store boxes, angles and keypoints, as data."""

from __future__ import annotations

from math import pi
from typing import NamedTuple


class BoxCoding(NamedTuple):
    """Four values, each through a curve, times a factor, plus the cell's origin.

    Attributes:
        centred: Whether they are centre and size, and not two corners.
        curve: "square" or "exp" for the size, "mean" over bins for all, or "none".
        unit: What they count: "anchor", "stride", "pixel" or the whole "input".
        origin: Where in its cell a box is measured from, in cells.
    """

    centred: bool
    curve: str
    unit: str
    origin: float = 0

    @property
    def decoded(self) -> bool:
        """Whether the graph has placed the boxes, so that no grid is needed."""
        return self.unit in ("pixel", "input")


BOX_CODINGS = {
    "anchor": BoxCoding(True, "square", "anchor", -0.5),
    "exponential": BoxCoding(True, "exp", "stride"),
    "distribution": BoxCoding(False, "mean", "stride", 0.5),
    "distances": BoxCoding(False, "none", "stride", 0.5),
    "xywh": BoxCoding(True, "none", "pixel"),
    "xyxy": BoxCoding(False, "none", "pixel"),
    "xywhn": BoxCoding(True, "none", "input"),
    "xyxyn": BoxCoding(False, "none", "input"),
}
NORMALISED = {"xywh": "xywhn", "xyxy": "xyxyn"}
# No fraction of the input is greater than this, and some pixel coordinate always is.
MAX_FRACTION = 2.5
# A size of e^9 cells exceeds any input, and keeps the corners finite.
MAX_LOG_SIZE = 9

# Radians = value * factor + shift.
ANGLE_CODINGS = {"radians": (1.0, 0.0), "fraction": (pi, -pi / 4)}

# Offsets are in cells: pixel = (value * factor + origin + column or row) * stride.
KEYPOINT_OFFSETS = {"half_offsets": (2.0, 0.0), "offsets": (1.0, 0.5)}
KEYPOINT_CODINGS = (*KEYPOINT_OFFSETS, "pixels", "normalised")
