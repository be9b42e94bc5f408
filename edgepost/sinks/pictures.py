"""Saves annotated pictures, and never over a file that it did not make."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Iterable

import click
import cv2

from edgepost.errors import InputError
from edgepost.files import UniqueNames, accessing
from edgepost.mark import is_marked, marked
from edgepost.sinks.base import Result
from edgepost.sinks.drawing import annotate

_MAX_JPEG_SIDE = 65500


class PictureSink:
    """Writes FOLDER/STEM.jpg, or STEM-2.jpg and so on where that name is taken."""

    def __init__(
        self, folder: Path, inputs: Iterable[Path], say: Callable[[str], None]
    ) -> None:
        self._inputs = {path.resolve() for path in inputs}
        self._names = UniqueNames(folder, ".jpg", self._may_write)
        self._say = say

    def write(self, result: Result) -> None:
        if max(result.size) > _MAX_JPEG_SIDE:
            raise InputError(
                f"{result.origin.name} cannot be saved: a JPEG's sides are limited to "
                f"{_MAX_JPEG_SIDE} pixels."
            )
        jpeg = cv2.imencode(".jpg", annotate(result))[1].tobytes()
        path = self._names.claim(result.origin.stem)
        with accessing("write", path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(marked(jpeg))
        self._say(f"  saved {click.format_filename(path)}")

    def close(self) -> None:
        pass

    def _may_write(self, path: Path) -> bool:
        with accessing("write", path):
            if not path.exists():
                return True
            if path.resolve() in self._inputs or not path.is_file():
                return False
            return is_marked(path)
