"""A caller's picture, in any of the pixel formats and places that it may come in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edgepost import checks
from edgepost.errors import InputError
from edgepost.files import SAMPLE_PICTURE
from edgepost.letterbox import Letterbox
from edgepost.types import Array, Size

PIXEL_FORMATS = ("bgr", "rgb", "nv12")

_REVERSED = {"bgr": "rgb", "rgb": "bgr"}
# By the number of channels, and whether red and blue change places.
_CONVERSIONS = {
    (1, False): cv2.COLOR_GRAY2BGR,
    (1, True): cv2.COLOR_GRAY2BGR,
    (3, True): cv2.COLOR_BGR2RGB,
    (4, False): cv2.COLOR_BGRA2BGR,
    (4, True): cv2.COLOR_BGRA2RGB,
}


@dataclass(frozen=True, eq=False)
class Frame:
    """Checked pixels: a NumPy array, or a device array with its `interface`.

    They are the caller's `picture`, or a view of it that is quicker to read.
    """

    picture: Any
    pixels: Any
    pixel_format: str
    size: Size
    channels: int
    interface: dict[str, Any] | None

    @classmethod
    def of(cls, pixels: Any, pixel_format: str = "bgr") -> Frame:
        checks.choice("pixel_format", pixel_format, PIXEL_FORMATS)
        interface = getattr(pixels, "__cuda_array_interface__", None)
        if interface:
            shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        elif isinstance(pixels, np.ndarray):
            shape, dtype = pixels.shape, pixels.dtype
        elif pixels is None:
            found = "None, which cv2.imread returns for a file that it cannot read"
            raise _not_a_picture(found, pixel_format)
        else:
            raise _not_a_picture(f"a {type(pixels).__name__}", pixel_format)

        if dtype == np.uint8 and len(shape) in (2, 3) and all(shape):
            rows, width, channels = (*shape, 1)[:3]
            if pixel_format != "nv12" and channels in (1, 3, 4):
                view, size = pixels, (rows, width)
                if channels == 3 and not interface and pixels.strides[2] < 0:
                    view, pixel_format = pixels[..., ::-1], _REVERSED[pixel_format]
                return cls(pixels, view, pixel_format, size, channels, interface)
            if pixel_format == "nv12" and (channels, rows % 3, width % 2) == (1, 0, 0):
                size = rows // 3 * 2, width
                return cls(pixels, pixels, pixel_format, size, 3, interface)
        raise _not_a_picture(f"{dtype} {list(shape)}", pixel_format)

    def swaps_for(self, colour_order: str) -> bool:
        """Tells whether red and blue must change places. NV12 decodes to BGR."""
        return (self.pixel_format == "rgb") != (colour_order == "rgb")

    def channels_for(self, colour_order: str) -> tuple[int, int, int]:
        """Tells which channel of `scaled` each of an input's three comes from."""
        if self.channels == 1:
            return 0, 0, 0
        return (2, 1, 0) if self.swaps_for(colour_order) else (0, 1, 2)

    def scaled(self, letterbox: Letterbox) -> Array:
        """Returns the host's pixels at their size in the input, in their own colours.

        Three channels may gain a fourth that means nothing.
        """
        pixels = self._decoded()
        height, width = letterbox.scaled_size
        step = self.size[0] // height
        is_odd_multiple = step % 2 and self.size == (height * step, width * step)
        if step > 1 and is_odd_multiple and self.channels == 3:
            return _centres(pixels, step)
        return letterbox.scale(pixels)

    def coloured(self, pixels: Array, colour_order: str) -> Array:
        """Gives pixels that stem from this frame three channels, in that order."""
        channels = (*pixels.shape, 1)[2]
        conversion = _CONVERSIONS.get((channels, self.swaps_for(colour_order)))
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)

    def letterboxed(self, letterbox: Letterbox, colour_order: str) -> Array:
        """Returns a new array of three channels. The pixels must be on the host."""
        return self.coloured(letterbox.apply(self._decoded()), colour_order)

    def _decoded(self) -> Array:
        pixels: Array = self.pixels
        if self.pixel_format == "nv12":
            return cv2.cvtColor(pixels, cv2.COLOR_YUV2BGR_NV12)
        return pixels if self.channels == 1 else _packed(pixels)


def sample_frame() -> Frame:
    """Returns the bundled picture, which has objects in it."""
    data = np.fromfile(SAMPLE_PICTURE, np.uint8)
    return Frame.of(cv2.imdecode(data, cv2.IMREAD_COLOR))


def _packed(pixels: Array) -> Array:
    """OpenCV would have NumPy copy a turned or strided view a pixel at a time."""
    down, across, depth = pixels.strides
    if (across, depth) == (pixels.shape[2], 1):
        return pixels
    if abs(down) < abs(across):
        return cv2.transpose(_packed(pixels.swapaxes(0, 1)))
    if across < 0:
        return cv2.flip(_packed(pixels[:, ::-1]), 1)
    planes: list[Array] = [*pixels.transpose(2, 0, 1)]
    return cv2.merge(planes)


def _centres(pixels: Array, step: int) -> Array:
    """Shrinks by an odd factor, as from 1080p to 640, in under half of OpenCV's time.

    Bilinear scaling then gives each block's middle pixel all the weight. NumPy moves
    four bytes as one word, so the next pixel's first byte comes along.
    """
    rows, start = pixels[step // 2 :: step], step // 2 * 3
    blocks = rows.reshape(len(rows), -1, step * 3)
    words: Array = blocks[..., start : start + 4].view(np.uint32).copy()
    return words.view(np.uint8)


def _not_a_picture(found: str, pixel_format: str) -> InputError:
    shape = (
        "[height * 3 / 2, width], of an even height and width,"
        if pixel_format == "nv12"
        else "[height, width, 3]"
    )
    return InputError(
        f"The picture is {found}; expected a uint8 array {shape} in "
        f"{pixel_format.upper()}."
    )
