"""Follows objects from frame to frame, with the ByteTrack of Roboflow's trackers."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from edgepost import checks
from edgepost.detections import Detections
from edgepost.errors import BackendError
from edgepost.sources.base import USUAL_RATE, Origin, Source
from edgepost.types import Array

if TYPE_CHECKING:
    from edgepost.sinks.base import Result

_OLDEST_PYTHON = (3, 10)
_LOW_SCORE = 0.1  # where ByteTrack's second association starts, in its paper
_CLASS_SPACING = 2.0**20  # pixels; in doubles, this costs the boxes no precision
# ByteTrack forgets a track after a second, so a slower pace would confirm none.
_SLOWEST_RATE = 4.0
_FASTEST_RATE = 240.0  # some cameras give their clock's 90 kHz as their rate
# An outage is a pause of so many seconds, and so many times the pause before it.
_OUTAGE_SECONDS, _OUTAGE_FACTOR = 2.0, 10.0


class Tracker:
    """Gives ids to the detections of any number of streams.

    Attributes:
        detector_conf: The threshold to detect with. Boxes between it and `conf` keep
            a track alive, and are then left out.
    """

    def __init__(self, conf: float) -> None:
        conf = checks.fraction("conf", conf)
        _check_installed()
        self.detector_conf = min(_LOW_SCORE, conf / 2)
        # Backends keep the scores above `conf`, as float32.
        self._least_score = np.nextafter(np.float32(conf), np.float32(2))
        self._sequences: dict[Source | None, _Sequence] = {}

    def follow(self, result: Result) -> Result:
        """Returns the detections above `conf` with their ids; call in frame order."""
        found = result.detections
        ids = self._sequence(result.origin).identify(found, result.origin)
        count = int(np.count_nonzero(found.confidence >= self._least_score))
        best = Detections(
            found.xyxy[:count],
            found.confidence[:count],
            found.class_id[:count],
            None if found.keypoints is None else found.keypoints[:count],
            None if found.xywhr is None else found.xywhr[:count],
            found.mask_logits and found.mask_logits.first(count),
            ids[:count],
        )
        return replace(result, detections=best)

    def _sequence(self, origin: Origin) -> _Sequence:
        stream = origin.stream
        sequence = self._sequences.get(stream)
        # A shell's *.jpg makes each picture the frame 0 of a SOURCE of its own.
        if sequence is None or origin.frame < sequence.frame:
            if stream and stream.local:  # so the file before it has ended
                for ended in [each for each in self._sequences if each and each.local]:
                    del self._sequences[ended]
            rate = stream.rate if stream else None
            sequence = _Sequence(rate, float(self._least_score))
            self._sequences[stream] = sequence
        return sequence


class _Sequence:
    """The tracks of one stream.

    Its clock counts frames, dropped ones too: a network delivers them in bursts, so
    their times of arrival say little of how far things have moved.
    """

    def __init__(self, rate: float | None, least_score: float) -> None:
        from trackers import ByteTrackTracker

        rate = rate if rate and 0 < rate <= _FASTEST_RATE else USUAL_RATE
        self._rate = max(rate, _SLOWEST_RATE)
        self._bytetrack = ByteTrackTracker(
            frame_rate=self._rate,
            track_activation_threshold=least_score,
            high_conf_det_threshold=least_score,
        )
        self.frame, self._dropped, self._seconds = -1, 0, 0.0
        self._arrived: float | None = None
        self._pause = math.inf

    def identify(self, found: Detections, origin: Origin) -> Array:
        """Returns each detection's id, or -1."""
        import supervision

        # ByteTrack knows no classes, so they are moved apart. It also reorders boxes.
        boxes = supervision.Detections(
            xyxy=found.xyxy + found.class_id[:, None] * _CLASS_SPACING,
            confidence=found.confidence,
            data={"index": np.arange(len(found))},
        )
        self._seconds += self._advance(origin)
        tracked: Any = self._bytetrack.update(boxes, timestamp=self._seconds)
        ids = np.full(len(found), -1, np.int64)
        if len(tracked):
            ids[tracked.data["index"]] = tracked.tracker_id
        return ids

    def _advance(self, origin: Origin) -> float:
        """Returns the seconds since the frame before."""
        dropped = origin.details.get("dropped", 0)
        frames = max(1, origin.frame - self.frame) + max(0, dropped - self._dropped)
        self.frame, self._dropped = origin.frame, dropped
        seconds: float = min(frames / self._rate, 1 / _SLOWEST_RATE)
        before, self._arrived = self._arrived, origin.details.get("timestamp")
        if before is not None and self._arrived is not None:
            usual, self._pause = self._pause, self._arrived - before
            if self._pause > max(_OUTAGE_SECONDS, _OUTAGE_FACTOR * usual):
                return _OUTAGE_SECONDS  # ends every track: others may stand there now
        return seconds


def _check_installed() -> None:
    try:
        import trackers  # noqa: F401
    except ImportError as error:
        if sys.version_info < _OLDEST_PYTHON:
            raise BackendError(
                "--track needs Python 3.10 or newer, as the trackers package does, and "
                f"this is {sys.version.split()[0]}. Use a newer Python, or write "
                "--jsonl here and track on another machine."
            ) from None
        raise BackendError(
            f"--track cannot be used: {error}. Install the track extra, or run: "
            "pip install trackers"
        ) from None
