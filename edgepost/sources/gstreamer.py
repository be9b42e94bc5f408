"""Reads frames from `gst-launch-1.0`, as pip's OpenCV is built without GStreamer."""

from __future__ import annotations

import os
import re
import select
import shlex
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from threading import Event
from time import monotonic
from typing import Sequence
from urllib.parse import quote

import numpy as np

from edgepost.addresses import without_secrets
from edgepost.errors import InputError, OptionError
from edgepost.sources import capture
from edgepost.sources.capture import Decoded, Decoding
from edgepost.types import Array

LAUNCHER = "gst-launch-1.0"

# gdppay frames each buffer and each change of size with this header.
_HEADER = struct.Struct(">4xHIq44x")  # kind, length, nanoseconds or -1
_BUFFER, _CAPS = 1, 2
_TAIL = "! videoconvert n-threads=2 ! video/x-raw,format=BGR ! gdppay ! fdsink sync=0"
_UPRIGHT = "! videoflip video-direction=auto"
_SET_PIPE_SIZE = 1031  # fcntl has no name for it before Python 3.10
_KEPT_MESSAGE_BYTES = 1 << 14


def typed_pipeline(text: str) -> list[str]:
    """Takes a pipeline as it is written for the shell, or for OpenCV's appsink."""
    source = re.sub(rf"^\s*{LAUNCHER}(\s+-\w+)*|!\s*appsink\b[^!]*$", "", text)
    try:
        return shlex.split(source)
    except ValueError:
        raise OptionError("The GStreamer pipeline has a quote left open.") from None


def file_pipeline(path: Path, decoder: str) -> list[str]:
    return [path.absolute().as_uri(), *f"! parsebin ! {decoder} {_UPRIGHT}".split()]


def rtsp_pipeline(url: str, decoder: str) -> list[str]:
    location = quote(url, safe="%/:=&?~#+$,;@()*[]")
    return (
        f'rtspsrc location="{location}" protocols=tcp latency=200 '
        f"! application/x-rtp,media=video ! parsebin ! {decoder}"
    ).split()


def pipeline_frames(pipeline: Sequence[str], stop: Event) -> Decoding:
    """Runs a pipeline that ends in raw video."""
    child = _Child(pipeline, stop)
    height = width = 0
    rate, first = 0.0, None
    try:
        while (header := child.read(_HEADER.size)) is not None:
            kind, length, nanoseconds = _HEADER.unpack(header.data)
            if (payload := child.read(length)) is None:
                break
            if kind == _CAPS:
                height, width, rate = _described(payload.tobytes().decode("latin-1"))
            elif kind == _BUFFER:
                stride = -(-width * 3 // 4) * 4
                rows = payload[: height * stride].reshape(height, stride)
                picture = rows[:, : width * 3].reshape(height, width, 3)
                first = nanoseconds if first is None else first
                seconds = 0 if nanoseconds < 0 else (nanoseconds - first) / 1e9
                yield Decoded(picture, seconds, rate, child.live)
    finally:
        child.close()


def _described(caps: str) -> tuple[int, int, float]:
    fields = dict(re.findall(r"([\w-]+)=\(\w+\)([\d/]+)", caps))
    frames, seconds = map(int, fields.get("framerate", "0/1").split("/"))
    return int(fields["height"]), int(fields["width"]), frames / seconds


class _Child:
    """The launcher, with its frames on a pipe of their own: elements print at will."""

    def __init__(self, pipeline: Sequence[str], stop: Event) -> None:
        import fcntl

        self.live, self._stop, self._said = False, stop, b""
        self._frames, far_end = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(far_end, _SET_PIPE_SIZE, 1 << 20)
        try:
            self._process = subprocess.Popen(
                [LAUNCHER, *pipeline, *_TAIL.split(), f"fd={far_end}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[far_end],
                env={**os.environ, "LANGUAGE": "C"},
                start_new_session=True,  # Ctrl-C is for edgepost to act on
            )
        except OSError as error:
            os.close(self._frames)
            raise InputError(
                f"{LAUNCHER} cannot be started ({error.strerror}). Install "
                "gstreamer1.0-tools and gstreamer1.0-plugins-bad"
            ) from None
        finally:
            os.close(far_end)
        assert self._process.stdout
        self._messages = self._process.stdout
        self._poll = select.poll()
        for each in (self._messages, self._frames):
            self._poll.register(each, select.POLLIN)

    def read(self, count: int) -> Array | None:
        """Returns so many bytes, or None at a good end."""
        data, filled, since = np.empty(count, np.uint8), 0, monotonic()
        while filled < count:
            if self._stop.is_set():
                return None
            if (
                self.live
                and (silence := monotonic() - since) > capture.PATIENCE_SECONDS
            ):
                raise InputError(f"it gave no frame for {silence:.0f} seconds")
            ready = dict(self._poll.poll(100))
            if self._messages.fileno() in ready:  # first, as they tell if it is live
                self._listen()
            elif ready:
                if not (arrived := os.readv(self._frames, [data[filled:].data])):
                    self._check_end()
                    return None
                filled += arrived
        return data

    def close(self) -> None:
        os.close(self._frames)  # the pipeline fails at its next write, and cleans up
        self._messages.close()
        self._process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        said = os.read(self._messages.fileno(), _KEPT_MESSAGE_BYTES)
        if not said:
            self._poll.unregister(self._messages)
        self._said = self._said[-_KEPT_MESSAGE_BYTES:] + said
        self.live = self.live or b"Pipeline is live" in self._said

    def _check_end(self) -> None:
        said = os.fsdecode(self._said + self._messages.read())
        if status := self._process.wait():
            cause = re.search(
                r"(?:ERROR:|erroneous pipeline:) (?:from \w+ \S*/)?(.*)", said
            )
            words = without_secrets(cause[1]) if cause else f"status {status}"
            raise InputError(f"GStreamer says: {words.rstrip('.')}")
