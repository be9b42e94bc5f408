"""Instance masks, kept as low-resolution logits and enlarged on demand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

import cv2
import numpy as np

from edgepost.types import Array, Size, Window

_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True, eq=False)
class MaskLogits:
    """Each detection's logits around its box, and how they lie in the image.

    Attributes:
        crops: Float32 logits for each detection, at the prototypes' resolution.
        corners: The column and row in the prototypes at which each crop begins.
        boxes: Corners in the image; a mask holds x1 <= column < x2, and so for rows.
        size: Height and width of the image.
        scale: Prototype pixels per image pixel, across and down.
        shift: The place in the prototypes of the image's top left corner.
    """

    crops: list[Array]
    corners: Array
    boxes: Array
    size: Size
    scale: Array
    shift: Array

    def patches(self) -> Iterator[tuple[Window, Array]]:
        """Yields each mask inside its box alone: the box's pixels, and booleans."""
        for window, logits in self._enlarged():
            yield window, logits > 0

    def stack(self) -> Array:
        """Returns booleans as (detection, row, column)."""
        masks = np.zeros((len(self.crops), *self.size), bool)
        for mask, (window, logits) in zip(masks, self._enlarged()):
            np.greater(logits, 0, mask[window])
        return masks

    def polygons(self) -> Iterator[list[Array]]:
        """Yields each mask's outlines, without holes, as (points, 2) of x and y."""
        for (rows, columns), patch in self.patches():
            outlines = (
                cv2.findContours(
                    patch.view(np.uint8),
                    cv2.RETR_EXTERNAL,
                    cv2.CHAIN_APPROX_SIMPLE,
                    offset=(columns.start, rows.start),
                )[0]
                if patch.size
                else ()
            )
            yield [outline[:, 0] for outline in outlines]

    def _enlarged(self) -> Iterator[tuple[Window, Array]]:
        bounds = np.ceil(self.boxes).clip(0, self.size[::-1] * 2).astype(int)
        # Pixel centres are at 0.5, in the image and in the prototypes.
        origins = (bounds[:, :2] + 0.5) * self.scale + self.shift - 0.5 - self.corners
        across, down = self.scale.tolist()
        for crop, (left, top, right, bottom), (x, y) in zip(
            self.crops, bounds.tolist(), origins.tolist()
        ):
            size = max(right - left, 0), max(bottom - top, 0)
            window = slice(top, top + size[1]), slice(left, left + size[0])
            if not (crop.size and all(size)):
                yield window, np.zeros(size[::-1], np.float32)
                continue
            to_crop = np.array([[across, 0, x], [0, down, y]])
            yield (
                window,
                cv2.warpAffine(
                    crop,
                    to_crop,
                    size,
                    flags=_BILINEAR,
                    borderMode=cv2.BORDER_REPLICATE,
                ),
            )


def crop_bounds(boxes: Array, scale: Array, grid: Size) -> Array:
    """Returns left, top, right and bottom of the prototype pixels that masks need."""
    inner = np.floor(boxes * np.tile(scale, 2) + [-0.5, -0.5, 2, 2])
    bounds: Array = inner.clip(0, grid[::-1] * 2).astype(np.int32)
    np.maximum(bounds[:, 2:], bounds[:, :2], out=bounds[:, 2:])
    return bounds
