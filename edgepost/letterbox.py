"""Fits a picture into a network's input, and maps results back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from edgepost import checks
from edgepost.detections import Detections
from edgepost.errors import InputError
from edgepost.types import Array, Size

PADDING_GREY = 114
MAX_PICTURE_SIDE = 1 << 20


@dataclass(frozen=True)
class Letterbox:
    """One picture's place in the input: input pixel = picture pixel * gain + pad."""

    picture_size: Size
    input_size: Size
    gain: float
    pad_left: float
    pad_top: float

    @classmethod
    def fit(
        cls,
        picture_size: Size,
        input_size: Size,
        multiple: int = 0,
        padding: str = "around",
    ) -> Letterbox:
        """Scales and centres a picture, as Ultralytics does.

        Args:
            picture_size: Height and width of the picture.
            input_size: Height and width of the input.
            multiple: If given, the input shrinks to the smallest multiple of this
                that holds the scaled picture.
            padding: "after" leaves the picture in the top left corner, as YOLOX does.
        """
        checks.choice("padding", padding, ("around", "after"))
        picture_size = checks.size("picture_size", picture_size, MAX_PICTURE_SIDE)
        input_size = checks.size("input_size", input_size)
        gain = min(input_size[0] / picture_size[0], input_size[1] / picture_size[1])
        height, width = _scaled(picture_size, gain)
        if multiple:
            input_size = (height + -height % multiple, width + -width % multiple)
        if padding == "after":
            return cls(picture_size, input_size, gain, 0, 0)
        pad_top, pad_left = (input_size[0] - height) // 2, (input_size[1] - width) // 2
        return cls(picture_size, input_size, gain, pad_left, pad_top)

    @cached_property
    def scaled_size(self) -> Size:
        """The picture's height and width within the input."""
        return _scaled(self.picture_size, self.gain)

    @cached_property
    def window(self) -> tuple[slice, slice]:
        """The input's rows and columns that the picture takes."""
        height, width = self.scaled_size
        top, left = int(self.pad_top), int(self.pad_left)
        return slice(top, top + height), slice(left, left + width)

    def scale(self, picture: Array) -> Array:
        """Returns the picture at `scaled_size`; itself, if it has that size."""
        shape = getattr(picture, "shape", None)
        if shape is None or shape[:2] != self.picture_size:
            raise InputError(
                f"The picture's shape is {shape}, but this letterbox is for "
                f"{self.picture_size}. Check that it was read, and fit one to its size."
            )
        if self.scaled_size == self.picture_size:
            return picture
        return cv2.resize(picture, self.scaled_size[::-1])

    def apply(self, picture: Array) -> Array:
        """Returns the scaled and padded picture."""
        (rows, columns), (height, width) = self.window, self.input_size
        borders = rows.start, height - rows.stop, columns.start, width - columns.stop
        return cv2.copyMakeBorder(
            self.scale(picture), *borders, cv2.BORDER_CONSTANT, value=[PADDING_GREY] * 3
        )

    def restore(self, found: Detections) -> Detections:
        """Maps detections to picture pixels, clipped but for `xywhr`."""
        xyxy = _in_picture(found.xyxy, *self._corner_terms)
        restored = Detections(xyxy, found.confidence, found.class_id)
        if found.keypoints is not None:
            restored.keypoints = found.keypoints.copy()
            point_terms = (terms[:2] for terms in self._corner_terms)
            points = _in_picture(found.keypoints[..., :2], *point_terms)
            restored.keypoints[..., :2] = points
        if found.xywhr is not None:
            restored.xywhr = found.xywhr.copy()
            restored.xywhr[:, :2] -= self._corner_terms[0][:2]
            restored.xywhr[:, :4] /= np.float32(self.gain)
        if masks := found.mask_logits:
            (across, down), (x, y) = masks.scale, masks.shift
            restored.mask_logits = replace(
                masks,
                boxes=restored.xyxy.tolist(),
                size=self.picture_size,
                scale=(across * self.gain, down * self.gain),
                shift=(x + across * self.pad_left, y + down * self.pad_top),
            )
        return restored

    @cached_property
    def _corner_terms(self) -> tuple[Array, ...]:
        """The pad, gain, least and most of four corners. Arrays need no conversion."""
        pad, limit = (self.pad_left, self.pad_top), self.picture_size[::-1]
        terms = pad * 2, [self.gain] * 4, [0] * 4, limit * 2
        return tuple(np.array(terms, np.float32))


def _in_picture(points: Array, *terms: Array) -> Array:
    pad, gain, least, most = terms
    moved: Array = (points - pad) / gain
    np.minimum(np.maximum(moved, least, out=moved), most, out=moved)
    return moved


def _scaled(size: Size, gain: float) -> Size:
    return max(1, round(size[0] * gain)), max(1, round(size[1] * gain))
