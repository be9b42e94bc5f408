"""Chooses the files to time, and holds them in memory."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Sequence, TypeVar

from edgepost.sources.listing import Entry, spread

Content = TypeVar("Content")

_MOST_FILES = 64
_ENOUGH_BYTES = 128 << 20


def read_some(
    entries: Sequence[Entry],
    read: Callable[[Path], Content],
    weigh: Callable[[Content], int],
) -> dict[Path, Content]:
    """However few of the first are timed, they are spread over all of the entries."""
    chosen, contents, size = spread(entries, _MOST_FILES), {}, 0
    # Sorting by reversed bits gives the start, the middle, the quarters, and so on.
    for index in sorted(range(len(chosen)), key=lambda index: f"{index:b}"[::-1]):
        path = chosen[index].path
        contents[path] = read(path)
        size += weigh(contents[path])
        if size >= _ENOUGH_BYTES:
            break
    return contents
