"""Finds, reads and names files."""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from edgepost.errors import InputError

PACKAGE = Path(__file__).parent
SAMPLE = PACKAGE / "sample" / "sample.npz"
SAMPLE_PICTURE = SAMPLE.with_suffix(".jpg")
MAX_TEXT_BYTES = 4 << 20

_BUCKETS = 1024


def shipped_folder(name: str) -> Path:
    """Returns a folder that lies inside the package, or beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


@contextmanager
def accessing(verb: str, path: Path | str) -> Iterator[None]:
    """Turns the system's refusal to read or write `path` into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from None


def read_text(path: Path, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """Reads a label, layout or recording description file."""
    with accessing("read", path):
        if path.stat().st_size > most_bytes:
            raise InputError(
                f"{path} is over the limit of {most_bytes >> 20} MiB for such a text "
                "file. Check that it is the file you meant."
            )
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_setting(path: Path) -> str:
    """Reads a line of /proc, /sys or /etc; nothing if it is absent or forbidden."""
    try:
        return path.read_text("latin-1").replace("\0", " ").strip()
    except OSError:
        return ""


class NameSet:
    """Holds file names in little more than their bytes; a set takes ten times that.

    Memory cards and macOS take names that differ in case as the same, and so does it.
    """

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, name: str) -> None:
        bucket, entry = self._place(name)
        if entry not in bucket:
            bucket += entry

    def __contains__(self, name: str) -> bool:
        bucket, entry = self._place(name)
        return entry in bucket

    def _place(self, name: str) -> tuple[bytearray, bytes]:
        entry = b"/" + name.casefold().encode(errors="surrogatepass") + b"\0"
        return self._buckets[hash(entry) % _BUCKETS], entry


class UniqueNames:
    """Names output files after their sources, numbering those whose name is taken."""

    def __init__(
        self, folder: Path, suffix: str, usable: Callable[[Path], bool] = lambda _: True
    ) -> None:
        self._folder, self._suffix, self._usable = folder, suffix, usable
        self._claimed = NameSet()
        self._tries: Counter[str] = Counter()

    def claim(self, stem: str) -> Path:
        while True:
            name = f"{stem}-{tries}" if (tries := self._tries[stem]) else stem
            path = self._folder / f"{name}{self._suffix}"
            if name not in self._claimed and self._usable(path):
                self._claimed.add(name)
                return path
            self._tries[stem] = max(tries + 1, 2)
