"""Finds the package's own files, and reads the files that users bring."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from edgepost.errors import InputError

PACKAGE = Path(__file__).parent
MAX_TEXT_BYTES = 4 << 20


def shipped_folder(name: str) -> Path:
    """Returns a folder that lies inside the package, or beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


@contextmanager
def accessing(verb: str, path: Path) -> Iterator[None]:
    """Turns the system's refusal to read or write `path` into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from None


def read_text(path: Path) -> str:
    """Reads a label, layout or recording description file."""
    with accessing("read", path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text "
                "file. Check that it is the file you meant."
            )
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
