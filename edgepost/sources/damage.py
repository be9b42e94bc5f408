"""Finds the damage in a video file that decoders pass over without a word."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import BinaryIO, Iterator

_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MEDIA_BOXES = (b"mdat", b"moof", b"moov")
_FRAMES_PER_GAP = 20  # with more gaps than that, the rate is simply uneven


def is_cut_short(path: Path) -> bool:
    """Tells whether an MP4, Matroska or AVI file is shorter than it says."""
    with path.open("rb") as file:
        head, size = file.read(128), file.seek(0, 2)
        if head[4:8] == b"ftyp":
            found = boxes(file, 0, size)
            return any(end > size and kind in _MEDIA_BOXES for kind, _, end in found)
    if head.startswith(b"RIFF"):
        return size < 8 + int.from_bytes(head[4:8], "little") < 2**32 - 1
    if head.startswith(_MATROSKA) and (rest := head.partition(_SEGMENT)[2]):
        width = 9 - rest[0].bit_length()  # leading zeros tell the number's length
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(rest[:width], "big") & unknown
        return length != unknown and size < len(head) - len(rest) + width + length
    return False


def boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Yields the kind, start and end of each MP4 box in a range."""
    while start + 16 <= end:
        file.seek(start)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
        size = long_size if size == 1 else size
        if size < 8:
            return
        yield kind, start, start + size
        start += size


class Gaps:
    """Notices where a video of a steady rate skips time."""

    def __init__(self) -> None:
        self._frames = self._gaps = 0
        self._last, self._first_gap = 0.0, ""

    def see(self, seconds: float, rate: float) -> None:
        if self._frames and seconds - self._last > 3.5 / rate:
            self._gaps += 1
            self._first_gap = self._first_gap or f"{self._last:.2f} to {seconds:.2f} s"
        self._frames, self._last = self._frames + 1, seconds

    @property
    def first(self) -> str:
        """The first gap in words, or nothing."""
        return self._first_gap if self._gaps * _FRAMES_PER_GAP <= self._frames else ""
