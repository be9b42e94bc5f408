"""One MP4 file, which plays even if the disk fills up."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import BinaryIO, Iterator

import cv2

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.mark import MP4_MARK, stamp
from edgepost.sources.capture import ffmpeg_name, prepare_ffmpeg
from edgepost.sources.damage import boxes
from edgepost.types import Array, Size

MAX_SIDE = 8190

# The index, which is written last, and what the encoder still holds.
_RESERVE_BYTES, _INDEX_BYTES_PER_FRAME = 4 << 20, 32
_CONTAINERS = (b"moov", b"trak", b"mdia")
_CLOCKS = (b"mvhd", b"mdhd")


class Mp4:
    """Holds MPEG-4 video, the one kind that every OpenCV with FFmpeg can encode."""

    def __init__(self, path: Path, size: Size, rate: float) -> None:
        self.path, self.size, self.rate, self.frames = path, size, rate, 0
        self._check_room()
        prepare_ffmpeg()
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        even = [side + side % 2 for side in size[::-1]]
        self._writer = cv2.VideoWriter(
            ffmpeg_name(path), cv2.CAP_FFMPEG, codec, rate, even
        )
        if not self._writer.isOpened():
            raise InputError(
                f"Cannot write {path}. Check that the folder is writable, and that no "
                f"side of the video is over {MAX_SIDE} pixels."
            )

    def add(self, picture: Array) -> None:
        self._check_room()
        below, right = (side % 2 for side in self.size)
        if below or right:
            picture = cv2.copyMakeBorder(
                picture, 0, below, 0, right, cv2.BORDER_REPLICATE
            )
        self._writer.write(picture)
        self.frames += 1

    def close(self, true_rate: float | None = None) -> None:
        """Completes the file. `true_rate` replaces the rate that it began with."""
        self._writer.release()
        with accessing("write", self.path), self.path.open("r+b") as file:
            clocks = [*_clocks(file, 0, file.seek(0, 2))]
            if not clocks:
                raise InputError(f"Cannot complete {self.path}. Is the disk full?")
            if true_rate:
                _speed_up(file, clocks, true_rate / self.rate)
            file.seek(0, 2)
            file.write(MP4_MARK)
            file.flush()
            stamp(self.path)

    def _check_room(self) -> None:
        """OpenCV does not tell of a failed write."""
        needed = _RESERVE_BYTES + _INDEX_BYTES_PER_FRAME * self.frames
        with accessing("write", self.path):
            free = shutil.disk_usage(self.path.parent).free
        if free < needed:
            raise InputError(
                f"Cannot write {self.path}: the disk is full, but for {free >> 10} KiB."
            )


def _clocks(file: BinaryIO, start: int, end: int) -> Iterator[int]:
    """Yields the place of each count of ticks a second."""
    for kind, begin, finish in boxes(file, start, end):
        if finish > end:
            return
        if kind in _CONTAINERS:
            yield from _clocks(file, begin + 8, finish)
        elif kind in _CLOCKS:
            file.seek(begin + 8)
            has_long_times = any(file.read(1))
            yield begin + (28 if has_long_times else 20)


def _speed_up(file: BinaryIO, clocks: list[int], factor: float) -> None:
    for place in clocks:
        file.seek(place)
        ticks = round(int.from_bytes(file.read(4), "big") * factor)
        file.seek(place)
        file.write(min(max(ticks, 1), 2**31 - 1).to_bytes(4, "big"))
