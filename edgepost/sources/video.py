"""Video files, cameras and streams as sources. Live ones reconnect."""

from __future__ import annotations

import logging
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Callable, Generator, Sequence

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.sources import capture, gstreamer
from edgepost.sources.base import USUAL_RATE, Origin, Shot, Shots, Source
from edgepost.sources.capture import Decoded, Decoding
from edgepost.sources.damage import Gaps, is_cut_short
from edgepost.timing import Stopwatch

Decode = Callable[[Event], Decoding]

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 4.0
_HOPE_SECONDS = 3

_log = logging.getLogger("edgepost")


class Video(Source):
    """Frames from the board's decoder if it can give them, or else from `decode`."""

    def __init__(
        self, name: str, stem: str, decode: Decode, in_hardware: Decode | None = None
    ) -> None:
        super().__init__(name, stem)
        self._decode, self._in_hardware = decode, in_hardware
        self._frames = 0
        self._told_of_software = False

    def _connection(self, stop: Event) -> Generator[Shot, None, None]:
        """Yields the frames up to an end, or raises the cause of there being none."""
        before, clock = self._frames, Stopwatch()
        with closing(self._decoded(stop)) as frames:
            for decoded in frames:
                clock.lap("read")
                if self._frames == before:
                    self._begin(decoded)
                yield self._shot(decoded, clock.milliseconds)
                clock = Stopwatch()
        if self._frames == before and not stop.is_set():
            raise InputError("it holds no video that can be decoded")

    def _begin(self, first: Decoded) -> None:
        self.live = self.drops = first.live
        self.rate = first.rate if 0 < first.rate <= 1000 else USUAL_RATE

    def _shot(self, decoded: Decoded, milliseconds: dict[str, float]) -> Shot:
        # A bare H.264 file has no times.
        seconds = decoded.seconds or self._frames / (self.rate or USUAL_RATE)
        details: dict[str, Any] = {"seconds": round(seconds, 3)}
        if self.live:  # its reads are mostly waits
            details, milliseconds = {"timestamp": round(time.time(), 3)}, {}
        self._frames += 1
        origin = Origin(self.name, self._frames - 1, self, details)
        return Shot(origin, decoded.picture, milliseconds)

    def _decoded(self, stop: Event) -> Decoding:
        cause = None
        if self._in_hardware:
            before = self._frames
            try:
                yield from self._in_hardware(stop)
                cause = "it gave no frame"
            except InputError as error:
                if self._frames > before:
                    raise
                cause = str(error)
            if self._frames > before or stop.is_set():
                return
        with closing(self._decode(stop)) as frames:
            for decoded in frames:
                if cause and not self._told_of_software:
                    self._told_of_software = True
                    _log.warning(
                        f"{self.name} is decoded by the CPU, as the board's decoder "
                        f"failed: {cause}."
                    )
                yield decoded

    def _failure(self, cause: object) -> InputError:
        return InputError(f"{self.name} cannot be read: {cause}.")


class VideoFile(Video):
    """Gives every frame, in order."""

    local = True

    def __init__(self, path: Path, decoder: str | None) -> None:
        pipeline = gstreamer.file_pipeline(path, decoder) if decoder else None
        in_hardware = partial(gstreamer.pipeline_frames, pipeline) if pipeline else None
        decode = partial(capture.file_frames, path)
        super().__init__(str(path), path.stem, decode, in_hardware)
        self._path = path

    def files(self) -> list[str]:
        return [self.name]

    def shots(self, stop: Event) -> Shots:
        try:
            with accessing("read", self._path):
                is_cut = is_cut_short(self._path)
        except InputError as error:
            yield error
            return
        self.count = capture.frames_in(self._path) or None
        gaps = Gaps()
        try:
            with closing(self._connection(stop)) as shots:
                for shot in shots:
                    gaps.see(shot.origin.details["seconds"], self.rate or USUAL_RATE)
                    yield shot
            if is_cut:
                raise InputError(f"it is cut short, after {self._frames} frames")
        except InputError as error:
            yield self._failure(error)
        else:
            if gaps.first:
                _log.warning(
                    f"Warning: {self.name} has no frames from {gaps.first}. It is "
                    "damaged there, or the recording paused."
                )
        self.count = self._frames


class VideoStream(Video):
    """A camera, URL or pipeline, which may turn out to be finite once it is open.

    Attributes:
        may_end: Whether a good end is final even if it is live.
        inputs: The files that a pipeline names.
    """

    may_end = False
    inputs: Sequence[str] = ()

    def files(self) -> Sequence[str]:
        return self.inputs

    def shots(self, stop: Event) -> Shots:
        wait, started = 0.0, time.monotonic()
        while not stop.is_set():
            before, cause = self._frames, None
            try:
                yield from self._connection(stop)
            except InputError as error:
                cause = error
            if self._frames and not self.live:
                yield from [self._failure(cause)] if cause else []
                return
            if stop.is_set() or (cause is None and self.may_end):
                return
            if self._frames > before or not wait:
                wait = _FIRST_WAIT
                _log.warning(f"{self.name}: {cause or 'it ended'}. Trying again.")
            if not self._frames and time.monotonic() - started > _HOPE_SECONDS:
                self.unreachable = self._failure(cause)
            stop.wait(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    def _begin(self, first: Decoded) -> None:
        super()._begin(first)
        self.unreachable = None
        if self._frames:
            self.reconnections += 1
            _log.info(f"{self.name} is back.")


class WebPicture(VideoStream):
    """A URL that is named like a picture. Some cameras stream under such names."""

    def _begin(self, first: Decoded) -> None:
        super()._begin(first)
        self.rate = self.rate if self.live else None
