"""Expands the SOURCE arguments of a command into files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence, TypeVar

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.mark import is_marked

Item = TypeVar("Item")

# A picture that OpenCV cannot decode is better reported than passed over.
PICTURE_SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    ".heic",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
RECORDING_SUFFIXES = (".npz", ".json")


class Entry(NamedTuple):
    """A file, and its place among the frames of its SOURCE."""

    path: Path
    frame: int


def list_pictures(
    sources: Iterable[Path], saving_to: Path | None = None
) -> list[Entry]:
    """Lists picture files, and the pictures directly inside folders.

    In the folder `saving_to`, what an earlier run saved is output and not input.
    """
    entries: list[Entry] = []
    for source in sources:
        if _is_recording(source):
            raise InputError(
                f"{source} is a recording, which holds a model's outputs already. "
                "Replay it with edgepost run and no --model."
            )
        paths = _files_in(source, PICTURE_SUFFIXES) if source.is_dir() else [source]
        if saving_to and source.resolve() == saving_to.resolve():
            paths = [path for path in paths if not is_marked(path)]
        if not paths:
            raise InputError(
                f"{source} holds no pictures ({', '.join(PICTURE_SUFFIXES)}). "
                "Subfolders are not searched: name them."
            )
        entries += map(Entry, paths, range(len(paths)))
    return entries


def list_recordings(sources: Iterable[Path]) -> list[Entry]:
    """Lists recordings, named by either file, by their stem or by their folder."""
    entries: list[Entry] = []
    for source in sources:
        if source.is_dir():
            paths = _files_in(source, (".npz",))
        elif source.suffix in RECORDING_SUFFIXES:
            paths = [source.with_suffix(".npz")]
        elif _is_recording(source):
            paths = [Path(f"{source}.npz")]
        else:
            with accessing("read", source):
                source.stat()
            paths = []
        if not paths:
            raise InputError(
                f"{source} is not a recording (a .npz and .json pair) or a folder of "
                "them; subfolders are not searched. To run a model on pictures: "
                "edgepost run PICTURES --model FILE"
            )
        entries += map(Entry, paths, range(len(paths)))
    return entries


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Picks evenly from a list: frames of a video that follow each other are alike."""
    count = min(len(items), most)
    return [items[index * len(items) // count] for index in range(count)]


def _is_recording(source: Path) -> bool:
    by_stem = not source.exists() and Path(f"{source}.npz").exists()
    return by_stem or source.suffix in RECORDING_SUFFIXES


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    with accessing("read", folder):
        paths = [
            path
            for path in folder.iterdir()
            if path.suffix.lower() in suffixes
            and not path.name.startswith(".")  # macOS leaves ._name.jpg on other disks
            and not path.is_dir()
        ]
    return sorted(paths, key=_counting_order)


def _counting_order(path: Path) -> tuple[str, str]:
    """Puts frame9 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name), path.name
