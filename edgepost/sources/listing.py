"""Expands the SOURCE arguments of a command into files."""

from __future__ import annotations

import glob
import os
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
VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
    *(".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".y4m"),
)
RECORDING_SUFFIXES = (".npz", ".json")


class Entry(NamedTuple):
    """A file, and its place among the frames of its SOURCE."""

    path: Path
    frame: int


def files_meant(
    source: Path, suffixes: tuple[str, ...], saving_to: Path | None = None
) -> list[str]:
    """Lists a file itself, or those with these suffixes in a folder or a pattern.

    In the folder `saving_to`, what an earlier run saved is output and not input.
    """
    several = _names_several(source)
    if not several and _is_recording(source):
        raise InputError(
            f"{source} is a recording, which holds a model's outputs already. "
            "Replay it with edgepost run and no --model."
        )
    takes_videos = VIDEO_SUFFIXES[0] in suffixes
    if not several and not takes_videos and source.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError(
            f"{source} is a video, which only edgepost run takes. Give pictures, such "
            "as some of its frames."
        )
    if not several:
        return [str(source)]
    files = _files_in(source, suffixes)
    if saving_to and saving_to.is_dir():
        files = [file for file in files if not _was_saved(file, saving_to)]
    if not files:
        kinds = "pictures or videos" if takes_videos else "pictures"
        hint = (
            "Its recordings need no --model."
            if _files_in(source, (".npz",))
            else "Subfolders are searched only by a pattern such as 'FOLDER/**/*'."
        )
        raise InputError(f"{source} holds no {kinds} ({', '.join(suffixes)}). {hint}")
    return files


def list_pictures(sources: Iterable[Path]) -> list[Entry]:
    """Lists picture files, and the pictures in folders and patterns."""
    return [
        Entry(Path(file), frame)
        for source in sources
        for frame, file in enumerate(files_meant(source, PICTURE_SUFFIXES))
    ]


def list_recordings(sources: Iterable[Path]) -> list[Entry]:
    """Lists recordings, named by either file, by their stem or by their folder."""
    entries: list[Entry] = []
    for source in sources:
        if _names_several(source):
            paths = [*map(Path, _files_in(source, (".npz",)))]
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
                "them; subfolders are not searched. A model goes after --model, as "
                "in: PICTURES --model FILE"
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


def _names_several(source: Path) -> bool:
    with accessing("read", source):
        is_pattern = re.search(r"[*?[]", str(source)) and not source.exists()
        return bool(is_pattern) or source.is_dir()


def _was_saved(file: str, folder: Path) -> bool:
    return Path(file).parent.samefile(folder) and is_marked(Path(file))


def _files_in(source: Path, suffixes: tuple[str, ...]) -> list[str]:
    """Hidden files are left out: macOS leaves ._name.jpg on other systems' disks."""
    source = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's can fail)
    # Brackets in the name of a folder that exists are no pattern.
    folder = next(each for each in (source, *source.parents) if each.is_dir())
    with accessing("read", folder):
        os.scandir(folder).close()  # glob keeps quiet about a forbidden folder
    rest = "*" if folder == source else source.relative_to(folder)
    pattern = str(Path(glob.escape(str(folder)), rest))
    files = sorted(
        file
        for file in glob.iglob(pattern, recursive=True)  # noqa: PTH207 (no Paths)
        if file.lower().endswith(suffixes) and not os.path.isdir(file)  # noqa: PTH112
    )
    files.sort(key=_counting_order)
    return files


def _counting_order(file: str) -> str:
    """Puts frame9 before frame10: a number sorts by its length first."""

    def by_length(number: re.Match[str]) -> str:
        return f"0{chr(len(number[1]))}{number[1]}"

    return re.sub(r"0*(\d+)", by_length, file)
