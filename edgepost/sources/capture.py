"""Decodes video files, streams and cameras with OpenCV."""

from __future__ import annotations

import os
import socket
import warnings
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Any, Generator, NamedTuple
from urllib.parse import urlsplit

import cv2

from edgepost.errors import EdgepostWarning, InputError
from edgepost.types import Array

PATIENCE_SECONDS = 10  # a stream that is silent for so long has dropped

_MOST_MISSES = 256
_LIVE_THREADS = min(os.cpu_count() or 1, 3)  # each holds back a frame
_PORTS = {"http": 80, "https": 443, "rtmp": 1935, "rtsp": 554, "rtsps": 322}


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
    missing = yield from _frames(capture, False, stop)
    if missing:  # also true of a whole file that was trimmed without encoding
        warnings.warn(f"{path} {missing}", EdgepostWarning, stacklevel=1)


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
    prepare_ffmpeg()
    settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, PATIENCE_SECONDS * 1000]
    settings += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, PATIENCE_SECONDS * 1000]
    if hasattr(cv2, "CAP_PROP_N_THREADS"):
        settings += [cv2.CAP_PROP_N_THREADS, _LIVE_THREADS]
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, settings)
    if not capture.isOpened():
        raise InputError(_why_closed(url))
    is_file = url.startswith("http") and _count(capture) > 0
    if missing := (yield from _frames(capture, not is_file, stop)):
        raise InputError(f"it {missing.rstrip('.')}")


def _frames(
    capture: cv2.VideoCapture, live: bool, stop: Event
) -> Generator[Decoded, None, str]:
    """Returns words on the frames that a file's header promised in vain."""
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    rate, promised = capture.get(cv2.CAP_PROP_FPS), _count(capture)
    count, damaged = 0, None
    try:
        while not stop.is_set():
            picture, misses = _next_picture(capture, live)
            if picture is None:
                break
            if misses and damaged is None:
                damaged = count
            yield Decoded(picture, capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3, rate, live)
            count += 1
    finally:
        capture.release()
    if live or stop.is_set() or not count:
        return ""
    if damaged is not None:
        raise InputError(
            f"it is damaged or cut short near frame {damaged}. The {count} frames "
            "that could be decoded were used"
        )
    ended = f"ended after {count} frames, where its header suggests {promised}."
    return ended if promised - count > rate else ""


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


def _why_closed(url: str) -> str:
    """OpenCV gives no reason, so this at least tells a wrong host from a refusal."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _PORTS:
            return "it gave no video"
        address = parts.hostname, parts.port or _PORTS[parts.scheme]
        socket.create_connection(address, timeout=2).close()
    except OSError as error:
        return f"its host cannot be reached ({error.strerror or error})"
    except ValueError:
        return "its host or port is malformed"
    return "its host answers, but gave no video. Check the path, user and password"
