"""Marks that tell the files that edgepost saved from the user's."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

_WORDS = b"annotated by edgepost"
_COMMENT = b"\xff\xfe\x00\x17" + _WORDS
_PLACE = 20  # after the JFIF header
# Editors keep comments, and labels have none. So files also get a telltale time.
_NANOSECONDS, _SECOND = 271_828_000, 10**9

MP4_MARK = b"\0\0\0\x1dfree" + _WORDS  # a box that players skip, at the end


def marked(jpeg: bytes) -> bytes:
    return jpeg[:_PLACE] + _COMMENT + jpeg[_PLACE:]


def is_marked(path: Path) -> bool:
    """For a JPEG or an MP4. A file that cannot be read counts as the user's."""
    try:
        with path.open("rb") as file:
            if file.read(_PLACE + len(_COMMENT)).endswith(_COMMENT):
                return True
            file.seek(-len(MP4_MARK), os.SEEK_END)
            return file.read() == MP4_MARK
    except OSError:
        return False


def stamp(path: Path) -> None:
    time = path.stat().st_mtime_ns
    time -= (time - _NANOSECONDS) % _SECOND
    with suppress(PermissionError):  # as on a card that another user mounted
        os.utime(path, ns=(time, time))


def is_stamped(path: Path) -> bool:
    return path.stat().st_mtime_ns % _SECOND == _NANOSECONDS
