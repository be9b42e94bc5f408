"""A JPEG comment that tells the pictures that edgepost saved from the user's."""

from __future__ import annotations

from pathlib import Path

_MARK = b"\xff\xfe\x00\x17annotated by edgepost"
_PLACE = 20  # after the JFIF header


def marked(jpeg: bytes) -> bytes:
    return jpeg[:_PLACE] + _MARK + jpeg[_PLACE:]


def is_marked(path: Path) -> bool:
    """A file that cannot be read counts as the user's."""
    try:
        with path.open("rb") as file:
            return file.read(_PLACE + len(_MARK)).endswith(_MARK)
    except OSError:
        return False
