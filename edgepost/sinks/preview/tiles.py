"""Keeps each stream's newest result, and draws it when someone asks."""

from __future__ import annotations

import math
import secrets
from collections import Counter, deque
from itertools import count
from threading import Lock
from time import monotonic, sleep
from typing import Any

import click
import cv2

from edgepost.sinks.base import Result
from edgepost.sinks.drawing import annotate, shrunk
from edgepost.sources.base import Source

_FINISHED_KEPT = 8  # each holds a frame, and a folder may hold any number of videos
_RATE_FRAMES = 30
# A stream has stalled after so many seconds, and so many of its usual pauses.
_STALL_SECONDS, _STALL_PAUSES = 3.0, 3.0
_WATCHED_SECONDS = 3.0
_TALLEST = 2160
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 80)


class _Tile:
    def __init__(self, number: int, result: Result) -> None:
        self.number, self.result = number, result
        self.frames, self.finished = 0, False
        self.times: deque[float] = deque(maxlen=_RATE_FRAMES)
        self.jpeg, self.jpeg_of = b"", (0, 0)  # of which frame, and how wide

    def add(self, result: Result, now: float) -> None:
        # After a stall the rate starts afresh, and so learns a slower pace too.
        if len(self.times) > 1 and self._has_stalled(now):
            self.times.clear()
        self.result = result
        self.frames += 1
        self.times.append(now)

    def describe(self, now: float) -> dict[str, Any]:
        result, origin = self.result, self.result.origin
        state = "stalled" if self._has_stalled(now) else "live"
        if self.finished or (origin.stream and origin.stream.count == self.frames):
            state = "finished"
        pause = self._usual_pause()
        classes = Counter(result.detections.class_id.tolist()).most_common()
        return {
            "id": self.number,
            "name": click.format_filename((origin.stream or origin).name),
            "state": state,
            "age": now - self.times[-1],
            "rate": 1 / pause if pause else None,
            "frames": self.frames,
            "dropped": origin.stream.dropped if origin.stream else 0,
            "width": result.size[1],
            "height": result.size[0],
            "counts": [(result.layout.names[each], many) for each, many in classes],
        }

    def _usual_pause(self) -> float:
        return (self.times[-1] - self.times[0]) / max(1, len(self.times) - 1)

    def _has_stalled(self, now: float) -> bool:
        patience = max(_STALL_SECONDS, _STALL_PAUSES * self._usual_pause())
        return now - self.times[-1] > patience


class Tiles:
    """The run puts results in; viewers' threads take descriptions and JPEGs out."""

    def __init__(self) -> None:
        self.ended = False
        self._run = secrets.token_hex(4)  # tells a page that edgepost has restarted
        self._tiles: dict[Source | None, _Tile] = {}
        self._numbers = count()
        self._lock, self._drawing = Lock(), Lock()
        self._described = self._rested = -math.inf

    @property
    def watched(self) -> bool:
        return monotonic() - self._described < _WATCHED_SECONDS

    def put(self, result: Result) -> None:
        stream = result.origin.stream
        with self._lock:
            if stream not in self._tiles:
                if stream and stream.local:
                    self._finish_videos()
                self._tiles[stream] = _Tile(next(self._numbers), result)
            self._tiles[stream].add(result, monotonic())

    def describe(self) -> dict[str, Any]:
        with self._lock:
            now = self._described = monotonic()
            tiles = [tile.describe(now) for tile in self._tiles.values()]
            return {"run": self._run, "ended": self.ended, "tiles": tiles}

    def jpeg(self, number: int, width: int) -> bytes | None:
        """Returns a tile's newest frame, shrunk to about `width`.

        One is drawn at a time, with an equal rest after it. So all viewers together
        take at most half a core from the run.
        """
        with self._drawing:
            sleep(max(0, self._rested - monotonic()))
            with self._lock:
                tile = {each.number: each for each in self._tiles.values()}.get(number)
                if tile is None:
                    return None
                result, frame = tile.result, tile.frames
            if frame != tile.jpeg_of[0] or width > tile.jpeg_of[1]:
                began = monotonic()
                picture = annotate(shrunk(result, (_TALLEST, width)))
                tile.jpeg = cv2.imencode(".jpg", picture, _JPEG)[1].tobytes()
                tile.jpeg_of = frame, width
                self._rested = 2 * monotonic() - began
            return tile.jpeg

    def _finish_videos(self) -> None:
        """Files are read one after another, so a new one ends those before it."""
        videos = [stream for stream in self._tiles if stream and stream.local]
        for video in videos:
            self._tiles[video].finished = True
        for video in videos[:-_FINISHED_KEPT]:
            del self._tiles[video]
