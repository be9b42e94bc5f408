"""Tells what each SOURCE argument of a run is."""

from __future__ import annotations

import os
import re
from collections import Counter
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Iterator, Sequence
from urllib.parse import unquote

from edgepost.addresses import with_escaped_login, without_secrets
from edgepost.errors import OptionError
from edgepost.sources import capture, gstreamer
from edgepost.sources.base import Source
from edgepost.sources.listing import PICTURE_SUFFIXES, VIDEO_SUFFIXES, files_meant
from edgepost.sources.pictures import Pictures
from edgepost.sources.video import VideoFile, VideoStream, WebPicture

MAX_STREAMS = 256

_URL = re.compile(r"([a-z][a-z0-9+]+)://", re.I)
_PIPELINE = re.compile(rf"\s*(?:{gstreamer.LAUNCHER}|\w+src$|\w+\s+[\w-]+=|.*\s!\s)")
_CAMERA = re.compile(r"\d{1,3}|/dev/(?:video\d+|v4l/.*)")
_SCHEMES = (
    "http",
    "https",
    "rtmp",
    "rtmps",
    "rtp",
    "rtsp",
    "rtsps",
    "srt",
    "tcp",
    "udp",
)
_LONGEST_STEM = 80


def is_stream(argument: str) -> bool:
    """Tells a camera, URL or pipeline from a file, folder or pattern."""
    if os.path.exists(argument):  # noqa: PTH110 (pathlib refuses overlong names)
        return Path(argument).is_char_device()
    patterns = _URL.match, _CAMERA.fullmatch, _PIPELINE.match
    return any(matches(argument) for matches in patterns)


def find_sources(
    arguments: Sequence[str], decoder: str | None = None, saving_to: Path | None = None
) -> list[Source]:
    """Lists folders and checks addresses, but opens no file or stream.

    Args:
        arguments: As they were typed.
        decoder: The GStreamer elements of the board's video decoder.
        saving_to: The folder in which what a run saved is output and not input.
    """
    sources: list[Source] = []
    for argument in arguments:
        if is_stream(argument):
            sources.append(_stream(argument, decoder))
            continue
        for source in _files(Path(argument), decoder, saving_to):
            last = sources[-1] if sources else None
            if isinstance(source, Pictures) and isinstance(last, Pictures):
                last.extend(source)  # a shell's *.jpg is read as fast as a folder
            else:
                sources.append(source)
    _tell_apart([source for source in sources if not source.local])
    return sources


def _files(path: Path, decoder: str | None, saving_to: Path | None) -> Iterator[Source]:
    files = files_meant(path, PICTURE_SUFFIXES + VIDEO_SUFFIXES, saving_to)
    if pictures := [file for file in files if not _is_video(file)]:
        yield Pictures.of(pictures)
    yield from (VideoFile(Path(file), decoder) for file in files if _is_video(file))


def _is_video(file: str) -> bool:
    return file.lower().endswith(VIDEO_SUFFIXES)


def _stream(argument: str, decoder: str | None) -> Source:
    name = without_secrets(argument)
    if " ! " not in argument and (url := _URL.match(argument)):
        return _url(url[1].lower(), argument[url.end(1) :], decoder)
    if _CAMERA.fullmatch(argument) or argument.startswith("/"):
        device = int(argument) if argument.isdecimal() else argument
        stem = f"camera{device}" if isinstance(device, int) else Path(device).name
        source = VideoStream(name, stem, partial(capture.camera_frames, device))
        source.live = True
        return source
    pipeline = gstreamer.typed_pipeline(argument)
    source = VideoStream(name, "pipeline", partial(gstreamer.pipeline_frames, pipeline))
    source.may_end = "num-buffers=" in argument
    named = (re.fullmatch("location=(.+)|uri=file://(.+)", word) for word in pipeline)
    source.inputs = [each[1] or unquote(each[2]) for each in named if each]
    return source


def _url(scheme: str, rest: str, decoder: str | None) -> Source:
    if scheme in ("mqtt", "mqtts"):
        from edgepost.sources.topic import Topic

        return Topic(scheme + rest)
    name, url = without_secrets(scheme + rest), with_escaped_login(scheme + rest)
    if scheme not in _SCHEMES:
        raise OptionError(
            f"{name} is no known kind of stream; expected a path, or an address that "
            f"begins with {', '.join(_SCHEMES)}, mqtt or mqtts."
        )
    place = PurePosixPath(unquote(name.partition("://")[2].partition("?")[0]))
    suffix = place.suffix.lower() if place.parent.name else ""
    is_named = suffix in PICTURE_SUFFIXES + VIDEO_SUFFIXES
    words = re.findall(r"[\w.]+", place.stem if is_named else str(place), re.ASCII)
    stem = "-".join(words)[:_LONGEST_STEM].strip(".") or scheme
    in_hardware = None
    if decoder and scheme.startswith("rtsp"):
        pipeline = gstreamer.rtsp_pipeline(url, decoder)
        in_hardware = partial(gstreamer.pipeline_frames, pipeline)
    kind = WebPicture if suffix in PICTURE_SUFFIXES else VideoStream
    source = kind(name, stem, partial(capture.url_frames, url), in_hardware)
    source.live = not scheme.startswith("http")
    return source


def _tell_apart(streams: Sequence[Source]) -> None:
    """Two addresses may differ in their secrets alone."""
    if len(streams) > MAX_STREAMS:
        raise OptionError(
            f"{len(streams)} streams are over the limit of {MAX_STREAMS}."
        )
    uses: Counter[str] = Counter()
    for stream in streams:
        uses[stream.name] += 1
        if uses[stream.name] > 1:
            stream.name += f" ({uses[stream.name]})"
