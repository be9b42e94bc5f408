"""Matches a folder of recordings with a data set's pictures."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from edgepost.documents import parse_json
from edgepost.errors import InputError
from edgepost.evaluation.dataset import Dataset, Picture, portable_path, some
from edgepost.files import read_text
from edgepost.sources.listing import list_recordings


def holds_recordings(path: Path) -> bool:
    """Tells recordings from a model, which may be a folder too."""
    with suppress(InputError):
        return bool(list_recordings([path]))
    return False


class Recordings:
    """One model's recordings, known by the names of their pictures."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[Path, list[Path]] = defaultdict(list)
        models = set()
        for entry in list_recordings([folder]):
            picture, model = _described(entry.path)
            self._files[picture].append(entry.path)
            models.add(model)
        if len(models - {None}) > 1:
            raise InputError(
                f"{folder} holds recordings of {some(sorted(filter(None, models)))}. "
                "Record each model into a folder of its own."
            )

    def with_background(self, dataset: Dataset) -> Dataset:
        """Adds the recorded pictures that have no label file, as without objects."""
        known = {picture.path.stem for picture in dataset.pictures}
        others = [Picture(path, []) for path in self._files if path.stem not in known]
        pictures = sorted([*dataset.pictures, *others], key=lambda each: each.path.name)
        return replace(dataset, pictures=pictures)

    def of(self, pictures: Sequence[Picture]) -> list[Path | None]:
        """Returns each picture's recording: by its whole name, or else by its stem."""
        names = {picture.path.name for picture in pictures}
        by_name: dict[str, list[Path]] = defaultdict(list)
        by_stem: dict[str, list[Path]] = defaultdict(list)
        for name, files in self._files.items():
            if name.name in names:
                by_name[name.name] += files
            else:
                by_stem[name.stem] += files
        matched: list[Path | None] = []
        owners: dict[Path, Path] = {}
        for path in (picture.path for picture in pictures):
            files = by_name[path.name] or by_stem[path.stem]
            if files and owners.setdefault(files[0], path) != path:
                raise InputError(
                    f"{files[0]} could be of {owners[files[0]]} or of {path}: a "
                    "recording knows only its picture's name. Give the pictures "
                    "different names, or score the model itself."
                )
            matched.append(files[0] if files else None)
        for file, path in owners.items():
            if len(files := by_name[path.name] or by_stem[path.stem]) > 1:
                raise InputError(
                    f"{file} and {files[1]} are both of {path.name}. Remove one."
                )
        if not owners:
            raise InputError(
                f"No recording in {self.folder} is of a picture in the data set: they "
                f"are of {some(self._files)}, and it has "
                f"{some(each.path.name for each in pictures)}. Record its pictures."
            )
        return matched


def _described(path: Path) -> tuple[Path, str | None]:
    """Returns the names of the picture and the model, without reading any tensor."""
    picture = model = None
    with suppress(AttributeError, InputError, ValueError):  # replaying will report it
        data = parse_json(read_text(path.with_suffix(".json")))
        picture, model = data.get("image"), data.get("model")
    name = portable_path(picture).name if isinstance(picture, str) else None
    return Path(name or path.name), model if isinstance(model, str) else None
