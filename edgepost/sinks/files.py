"""Names output files and fills them, without costing the user a file of their own."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import Callable, Iterable

from edgepost.errors import OptionError
from edgepost.files import NameSet, UniqueNames, accessing
from edgepost.mark import is_marked, is_stamped, stamp
from edgepost.sources.base import Origin, Source


class FrameNames:
    """Names a picture STEM and a video's frame STEM_FRAME, and no two alike."""

    def __init__(self) -> None:
        self._stills = UniqueNames(Path(), "", self._suits_still)
        self._prefixes = UniqueNames(Path(), "", self._suits_stream)
        self._of_stream: dict[Source, str] = {}
        self._numbered_stills = NameSet()

    def of(self, origin: Origin) -> str:
        if origin.stream is None:
            name = self._stills.claim(origin.stem).name
            self._numbered_stills.add(_prefix_of(name))
            return name
        if origin.stream not in self._of_stream:
            self._of_stream[origin.stream] = self._prefixes.claim(origin.stem).name
        return f"{self._of_stream[origin.stream]}_{origin.frame}"

    def _suits_still(self, path: Path) -> bool:
        return _prefix_of(path.name) not in map(str.casefold, self._of_stream.values())

    def _suits_stream(self, path: Path) -> bool:
        return path.name not in self._numbered_stills


def _prefix_of(name: str) -> str:
    numbered = re.fullmatch(r"(.*)_\d+", name)
    return numbered[1].casefold() if numbered else ""


class SavedNames(UniqueNames):
    """Takes a name that is free, or that of an earlier result which is no input."""

    def __init__(self, folder: Path, suffix: str, sources: Iterable[Source]) -> None:
        super().__init__(folder, suffix, self._may_write)
        self._sources = sources

    def make_room(self, stem: str) -> Path:
        path = self.claim(stem)
        with accessing("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # a link's other name keeps its content
        return path

    def fresh(self, name: str) -> Path:
        """Claims nothing, for a name that no other frame of this run has."""
        return SavedNames(self._folder, self._suffix, self._sources).make_room(name)

    def _may_write(self, path: Path) -> bool:
        with accessing("write", path):
            if not path.exists():
                return not path.is_symlink()
            if not (path.is_file() and is_marked(path) and is_stamped(path)):
                return False
            return path.resolve() not in self._inputs

    @cached_property
    def _inputs(self) -> set[Path]:
        files = (Path(file) for source in self._sources for file in source.files())
        return {file.resolve() for file in files if file.is_file() and is_marked(file)}


class RecordFile:
    """Takes whole records: a full disk leaves no half of one.

    It opens at the first record, so a run that cannot start leaves the last one's file.
    """

    def __init__(self, path: Path, appends: Callable[[], bool] = lambda: False) -> None:
        self._path, self._appends = path, appends
        self._file: FileIO | None = None

    @property
    def started(self) -> bool:
        return self._file is not None

    def add(self, record: str) -> None:
        with accessing("write", self._path):
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = FileIO(self._path, "a" if self._appends() else "w")
            data = record.encode()
            left = memoryview(data)
            try:
                while left:
                    left = left[self._file.write(left) :]
            except OSError:
                with suppress(OSError):  # a pipe cannot take anything back
                    self._file.truncate(self._file.seek(len(left) - len(data), 1))
                raise

    def close(self) -> None:
        if self._file:
            with accessing("write", self._path):
                self._file.close()


def write_whole(path: Path, data: bytes) -> None:
    """Writes a new file and stamps it, or on a full disk none."""
    try:
        path.write_bytes(data)
    except OSError:
        path.unlink(missing_ok=True)
        raise
    stamp(path)


def check_replaceable(option: str, path: Path, own_start: bytes) -> None:
    """Only results are replaced: `--jsonl *.jpg` must not cost the first picture."""
    with accessing("write", path):
        if not path.is_file():
            return
        with path.open("rb") as file:
            start = file.read(64)
    if start and not re.match(own_start, start):
        raise OptionError(
            f"{option} would overwrite {path}, which does not hold earlier results. "
            "Name another file."
        )
