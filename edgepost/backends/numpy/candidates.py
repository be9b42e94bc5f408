"""What decoding hands to NMS."""

from __future__ import annotations

from typing import NamedTuple

from edgepost.types import Array


class Candidates(NamedTuple):
    """Equal scores are in the order of their cells. Some may not be above `conf`.

    A rotated box is its corners before the turn about its centre, and its angle.
    """

    corners: Array
    scores: Array
    class_id: Array
    cells: Array
    angles: Array | None = None
