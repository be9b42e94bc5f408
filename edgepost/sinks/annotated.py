"""Saves annotated pictures and videos."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

import click
import cv2

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.mark import marked
from edgepost.sinks.base import Result
from edgepost.sinks.drawing import annotate
from edgepost.sinks.files import FrameNames, SavedNames, write_whole
from edgepost.sinks.mp4 import Mp4
from edgepost.sources.base import Source

# A power cut costs the file that is open, and its index is held in memory.
LIVE_FILE_SECONDS = 600

_MAX_JPEG_SIDE = 65500


@dataclass
class _Take:
    """A file in the making, and when its first and last frames were taken."""

    file: Mp4
    began: float
    ended: float


class AnnotatedSink:
    """Writes FOLDER/STEM.jpg or .mp4, or STEM-2 and so on where that name is taken."""

    def __init__(
        self, folder: Path, sources: Sequence[Source], say: Callable[[str], None]
    ) -> None:
        self._pictures = SavedNames(folder, ".jpg", sources)
        self._videos = SavedNames(folder, ".mp4", sources)
        self._frame_names, self._say = FrameNames(), say
        self._takes: dict[Source, _Take] = {}

    def write(self, result: Result) -> None:
        stream = result.origin.stream
        if stream and stream.rate:
            self._add_frame(result, stream, stream.rate)
        else:
            self._save_picture(result)

    def close(self) -> None:
        with ExitStack() as stack:  # one file's failure must not spoil the others
            for stream in reversed([*self._takes]):
                stack.callback(self._finish, stream)

    def _save_picture(self, result: Result) -> None:
        origin = result.origin
        if max(result.size) > _MAX_JPEG_SIDE:
            raise InputError(
                f"{origin.name} cannot be saved: a JPEG's sides are limited to "
                f"{_MAX_JPEG_SIDE} pixels."
            )
        jpeg = cv2.imencode(".jpg", annotate(result))[1].tobytes()
        if origin.stream and origin.stream.live:  # too many names to keep in mind
            path = self._pictures.fresh(self._frame_names.of(origin))
        else:
            path = self._pictures.make_room(origin.stem)
        with accessing("write", path):
            write_whole(path, marked(jpeg))
        self._say(f"  saved {click.format_filename(path)}")

    def _add_frame(self, result: Result, stream: Source, rate: float) -> None:
        details, take = result.origin.details, self._takes.get(stream)
        now = details.get("timestamp", details.get("seconds", 0))
        if take and (
            take.file.size != result.size
            or (stream.live and not 0 <= now - take.began <= LIVE_FILE_SECONDS)
        ):
            self._finish(stream)
        if stream not in self._takes:
            for earlier in [
                each for each in self._takes if each.local and stream.local
            ]:
                self._finish(earlier)
            path = self._videos.make_room(result.origin.stem)
            self._takes[stream] = _Take(Mp4(path, result.size, rate), now, now)
        self._takes[stream].file.add(annotate(result))
        self._takes[stream].ended = now

    def _finish(self, stream: Source) -> None:
        """Lets the video last as long as what it shows, dropped frames or not."""
        take = self._takes.pop(stream)
        seconds = take.ended - take.began
        rate = (take.file.frames - 1) / seconds if seconds > 0 else 0
        take.file.close(rate if abs(rate / take.file.rate - 1) > 0.01 else None)
        self._say(f"  saved {click.format_filename(take.file.path)}")
