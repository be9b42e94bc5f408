"""Reads picture files."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.letterbox import PADDING_GREY
from edgepost.types import Array, Size

MAX_PICTURE_BYTES = 1 << 30


def read_picture(path: Path) -> Array:
    """Returns a picture as 8-bit BGR, turned upright as its EXIF data says."""
    with accessing("read", path):
        if path.stat().st_size > MAX_PICTURE_BYTES:
            raise InputError(f"{path} is over the limit of 1 GiB for a picture.")
        return decode_picture(path.read_bytes(), path)


def decode_picture(data: bytes, name: object) -> Array:
    """Does what `read_picture` does, for a file's content."""
    try:
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(
            f"{name} cannot be read as a picture. Expected a whole JPEG, PNG, BMP, "
            "TIFF or WebP file of at most 2^30 pixels."
        )
    return picture


def picture_of_size(path: Path | None, size: Size) -> Array:
    """Returns a picture to draw on: this one if it has that size, or else grey."""
    with suppress(InputError):
        if path and (picture := read_picture(path)).shape[:2] == size:
            return picture
    return np.full((*size, 3), PADDING_GREY, np.uint8)
