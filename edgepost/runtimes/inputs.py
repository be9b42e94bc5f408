"""Writes frames into the tensor that a runtime on the host takes."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from edgepost.frames import Frame
from edgepost.layout.model import Feed
from edgepost.letterbox import PADDING_GREY, Letterbox
from edgepost.types import Array, Size


class InputForm(NamedTuple):
    """An input's type, and whether its channels come before its rows."""

    dtype: str
    planar: bool


class InputBuffer:
    """Holds a batch, and is filled again and again: a video's padding is written once.

    Attributes:
        size: The height and width of each image.
        tensor: The batch. Bytes stay 0..255, whatever the feed's white.
    """

    def __init__(self, form: InputForm, images: int, size: Size) -> None:
        self.size, self._form = size, form
        shape = (3, *size) if form.planar else (*size, 3)
        self.tensor: Array = np.empty((images, *shape), form.dtype)
        self._padded_for: dict[int, tuple[Letterbox, int]] = {}

    def fill(self, index: int, frame: Frame, letterbox: Letterbox, feed: Feed) -> None:
        """Letterboxes a frame into one image. Its pixels must be on the host."""
        image = self.tensor[index]
        if self._form.planar:
            image = image.transpose(1, 2, 0)
        rows, columns = letterbox.window
        if self._padded_for.get(index) != (letterbox, feed.white):
            grey = np.empty((), image.dtype)
            _normalize(np.array(PADDING_GREY, np.uint8), grey, feed)
            image[: rows.start] = image[rows.stop :] = grey
            image[rows, : columns.start] = image[rows, columns.stop :] = grey
            self._padded_for[index] = letterbox, feed.white

        window, scaled = image[rows, columns], frame.scaled(letterbox)
        if self._form.planar:
            planes = cv2.split(scaled)
            for channel, source in enumerate(frame.channels_for(feed.colour_order)):
                _normalize(planes[source], window[..., channel], feed)
        else:
            _normalize(frame.coloured(scaled, feed.colour_order), window, feed)

    def first(self, count: int, at_least: int) -> Array:
        """Returns so many images, with the last repeated where a model needs more."""
        for index in range(count, at_least):
            self.tensor[index] = self.tensor[count - 1]
            self._padded_for.pop(index, None)
        return self.tensor[: max(count, at_least)]


def _normalize(pixels: Array, out: Array, feed: Feed) -> None:
    if out.dtype == np.uint8:
        out[...] = pixels
    else:  # OpenCV's division is faster, but some builds only approximate it
        np.divide(pixels, np.float32(255 / feed.white), out=out, dtype=np.float32)
