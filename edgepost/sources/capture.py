"""Decodes video files, streams and cameras with OpenCV."""

from __future__ import annotations

import os
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any, Generator, NamedTuple

import cv2

from edgepost.errors import InputError
from edgepost.types import Array

PATIENCE_SECONDS = 10  # a stream that is silent for so long has dropped

_MOST_MISSES = 256
_LIVE_THREADS = min(os.cpu_count() or 1, 3)  # each holds back a frame


class Decoded(NamedTuple):
    """A BGR picture, its time in the video, and what is known of that video."""

    picture: Array
    seconds: float
    rate: float
    live: bool


Decoding = Generator[Decoded, None, None]


def prepare_ffmpeg() -> None:
    """Silences OpenCV and its FFmpeg, whose messages quote URLs and passwords."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    # Or else a camera that does not answer holds a lock that every open needs.
    os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"
    (getattr(cv2, "setLogLevel", None) or cv2.utils.logging.setLogLevel)(0)


def ffmpeg_name(path: Path) -> Any:
    """Keeps a name with a colon from passing for a protocol, and any bytes intact."""
    name = str(path.absolute())
    return name if name.isprintable() else os.fsencode(name)


def frames_in(path: Path) -> int:
    """Returns the count that a file's header gives or implies, or 0."""
    prepare_ffmpeg()
    return _count(cv2.VideoCapture(ffmpeg_name(path), cv2.CAP_FFMPEG))


def file_frames(path: Path, stop: Event) -> Decoding:
    prepare_ffmpeg()
    capture = cv2.VideoCapture(ffmpeg_name(path), cv2.CAP_FFMPEG)
    yield from _frames(capture, False, stop)


def camera_frames(device: int | str, stop: Event) -> Decoding:
    prepare_ffmpeg()
    capture = cv2.VideoCapture(
        device, cv2.CAP_ANY if isinstance(device, int) else cv2.CAP_V4L2
    )
    if not capture.isOpened():
        raise InputError(
            "it is not there, in use or not readable. Check `ls -l /dev/video*`, and "
            "that this user is in the group video"
        )
    yield from _frames(capture, True, stop)


def url_frames(url: str, stop: Event) -> Decoding:
    from edgepost.sources.hosts import is_web_file, why_closed  # slow to import

    prepare_ffmpeg()
    is_web = url.startswith("http")
    has_length = is_web and is_web_file(url)
    settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, PATIENCE_SECONDS * 1000]
    settings += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, PATIENCE_SECONDS * 1000]
    if hasattr(cv2, "CAP_PROP_N_THREADS"):
        settings += [cv2.CAP_PROP_N_THREADS, _LIVE_THREADS]
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, settings)
    if not capture.isOpened():
        raise InputError(why_closed(url))
    is_file = has_length or (is_web and _count(capture) > 0)
    if (missing := (yield from _frames(capture, not is_file, stop))) > 1:
        raise InputError(f"it ended {missing:.0f} seconds before its stated length")


def _frames(
    capture: cv2.VideoCapture, live: bool, stop: Event
) -> Generator[Decoded, None, float]:
    """Returns the seconds by which a file fell short of its header."""
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    rate, promised = capture.get(cv2.CAP_PROP_FPS), _count(capture)
    count, seconds, damaged = 0, 0.0, None
    try:
        while not stop.is_set():
            picture, misses = _next_picture(capture, live)
            if picture is None:
                break
            if misses and damaged is None:
                damaged = count
            seconds = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3
            yield Decoded(picture, seconds, rate, live)
            count += 1
    finally:
        capture.release()
    if live or stop.is_set() or not count:
        return 0
    if damaged is not None:
        raise InputError(
            f"it is damaged or cut short near frame {damaged}. The {count} frames "
            "that could be decoded were used"
        )
    return promised / rate - max(count / rate, seconds + 1 / rate) if rate > 0 else 0


def _next_picture(capture: cv2.VideoCapture, live: bool) -> tuple[Array | None, int]:
    """OpenCV answers alike at a damaged packet and at the end, so this asks again."""
    began = monotonic()
    for misses in range(_MOST_MISSES):
        found, picture = capture.read()
        waited = monotonic() - began
        # After a timeout it hands out the old frames that its decoder still held.
        if (live and waited > 0.9 * PATIENCE_SECONDS) or (not found and waited > 1):
            break
        if found:
            return picture, misses
    return None, 0


def _count(capture: cv2.VideoCapture) -> int:
    count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    return int(count) if 0 < count < 1 << 31 else 0
