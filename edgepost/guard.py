"""Catches in the results what a layout could not know without them."""

from __future__ import annotations

from typing import Sequence

from edgepost.detections import Detections
from edgepost.errors import LayoutError
from edgepost.layout.codings import MAX_FRACTION, NORMALISED
from edgepost.layout.model import Layout


class ResultGuard:
    """`active` tells whether there is anything left to check.

    While `unit_in_doubt`, it needs the boxes in input pixels.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.unit_in_doubt = layout.box_coding in NORMALISED
        self._rows_name_classes = layout.levels[0].class_id is not None
        self.active = self.unit_in_doubt or self._rows_name_classes

    def check(self, images: Sequence[Detections]) -> None:
        for found in filter(len, images):
            if self.unit_in_doubt:
                self._check_unit(found)
            if self._rows_name_classes:
                self._check_classes(found)

    def _check_unit(self, found: Detections) -> None:
        """Without a sample that shows otherwise, boxes were taken as pixels."""
        if 0 < found.xyxy.max() <= MAX_FRACTION:
            raise LayoutError(
                "The boxes are fractions of the input, but the layout takes them as "
                f"pixels. Pass box_coding={NORMALISED[self._layout.box_coding]!r}."
            )
        self.unit_in_doubt, self.active = False, self._rows_name_classes

    def _check_classes(self, found: Detections) -> None:
        count = len(self._layout.names)
        if found.class_id[found.class_id.argmax()] >= count:  # quicker than max()
            raise LayoutError(
                f"The model reports a class beyond the {count} that have names. Give "
                "all the names that it was trained with."
            )
