"""Reads picture files."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Iterable, Sequence

import cv2
import numpy as np

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.letterbox import PADDING_GREY
from edgepost.sources.ahead import read_ahead
from edgepost.sources.base import Origin, Shot, Shots, Source
from edgepost.sources.listing import Entry
from edgepost.timing import Stopwatch
from edgepost.types import Array, Size

MAX_PICTURE_BYTES = 1 << 30


class Pictures(Source):
    """Picture files, decoded a few ahead and served in order."""

    local = True

    def __init__(self, entries: Iterable[Entry]) -> None:
        super().__init__("pictures", "pictures")
        self._entries = [entries]
        self._files: list[Sequence[str]] = []

    @classmethod
    def of(cls, files: Sequence[str]) -> Pictures:
        """Takes one SOURCE's files, as text: a Path takes several times the memory."""
        pictures = cls(Entry(Path(file), frame) for frame, file in enumerate(files))
        pictures._files, pictures.count = [files], len(files)
        return pictures

    def extend(self, other: Pictures) -> None:
        self._entries += other._entries
        self._files += other._files
        self.count = (self.count or 0) + (other.count or 0)

    def files(self) -> Iterable[str]:
        return chain.from_iterable(self._files)

    def shots(self, stop: Event) -> Shots:
        return read_ahead(_shot, chain.from_iterable(self._entries))


def _shot(entry: Entry) -> Shot:
    clock = Stopwatch()
    picture = read_picture(entry.path)
    clock.lap("read")
    return Shot(Origin(str(entry.path), entry.frame), picture, clock.milliseconds)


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
