"""Instance masks, kept as low-resolution logits and enlarged on demand.

Each mask is worked on alone, so its few coordinates are plain Python numbers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Iterator, Sequence, Tuple

import cv2
import numpy as np

from edgepost.types import Array, Size, Window

Bounds = Tuple[int, int, int, int]  # left, top, right, bottom
Pair = Tuple[float, float]  # across, down

_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_ZERO = np.zeros((), np.float32)


@dataclass(frozen=True, eq=False)
class MaskLogits:
    """Each detection's logits around its box, and how they lie in the image.

    Attributes:
        crops: Float32 logits for each detection, at the prototypes' resolution.
        bounds: Where in the prototypes each crop lies.
        boxes: Corners in the image; a mask holds x1 <= column < x2, and so for rows.
        size: Height and width of the image.
        scale: Prototype pixels per image pixel.
        shift: The place in the prototypes of the image's top left corner.
    """

    crops: Sequence[Array]
    bounds: Sequence[Bounds]
    boxes: Sequence[Sequence[float]]
    size: Size
    scale: Pair
    shift: Pair = (0, 0)

    def patches(self) -> Iterator[tuple[Window, Array]]:
        """Yields each mask inside its box alone: the box's pixels, and booleans."""
        for window, logits in self._enlarged():
            yield window, logits > _ZERO

    def stack(self) -> Array:
        """Returns booleans as (detection, row, column)."""
        masks = np.zeros((len(self.crops), *self.size), bool)
        for mask, (window, logits) in zip(masks, self._enlarged()):
            np.greater(logits, _ZERO, mask[window])
        return masks

    def polygons(self) -> Iterator[list[Array]]:
        """Yields each mask's outlines, without holes, as (points, 2) of x and y."""
        for (rows, columns), patch in self.patches():
            outlines, _ = cv2.findContours(
                patch.view(np.uint8),
                cv2.RETR_EXTERNAL,
                cv2.CHAIN_APPROX_SIMPLE,
                offset=(columns.start, rows.start),
            )
            yield [outline[:, 0] for outline in outlines]

    def first(self, count: int) -> MaskLogits:
        """Returns the masks of the first detections."""
        return replace(
            self,
            crops=self.crops[:count],
            bounds=self.bounds[:count],
            boxes=self.boxes[:count],
        )

    def _enlarged(self) -> Iterator[tuple[Window, Array]]:
        (across, down), (shift_x, shift_y) = self.scale, self.shift
        for crop, (first_x, first_y, _, _), box in zip(
            self.crops, self.bounds, self.boxes
        ):
            left, top, right, bottom = _within(self.size, *map(ceil, box))
            window = slice(top, bottom), slice(left, right)
            size = right - left, bottom - top
            if not (crop.size and all(size)):
                yield window, np.zeros(size[::-1], np.float32)
                continue
            # Pixel centres are at 0.5, in the image and in the prototypes.
            x = (left + 0.5) * across + shift_x - 0.5 - first_x
            y = (top + 0.5) * down + shift_y - 0.5 - first_y
            to_crop = np.array([[across, 0.0, x], [0.0, down, y]])
            logits = cv2.warpAffine(
                crop, to_crop, size, flags=_BILINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            yield window, logits


def crop_bounds(box: Sequence[float], scale: Pair, grid: Size) -> Bounds:
    """Returns the prototype pixels that the mask in a box is interpolated from."""
    (left, top, right, bottom), (across, down) = box, scale
    first = floor(left * across - 0.5), floor(top * down - 0.5)
    return _within(grid, *first, floor(right * across) + 2, floor(bottom * down) + 2)


def _within(size: Size, left: int, top: int, right: int, bottom: int) -> Bounds:
    left, top = min(max(left, 0), size[1]), min(max(top, 0), size[0])
    return left, top, min(max(right, left), size[1]), min(max(bottom, top), size[0])
