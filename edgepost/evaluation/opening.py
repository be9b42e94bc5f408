"""Opens a data set of either format, and finds its pictures."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from edgepost.errors import InputError, OptionError
from edgepost.evaluation.coco_data import read_coco_data
from edgepost.evaluation.dataset import Dataset
from edgepost.evaluation.yolo_data import read_yolo_data
from edgepost.sources.listing import spread

_TRIED_PICTURES = 20


def open_dataset(
    file: Path, split: str | None, images: Path | None, needs_pictures: bool
) -> Dataset:
    """Reads a data.yaml, or COCO JSON with its pictures in `images` or nearby."""
    suffix = file.suffix.lower()
    if suffix in (".yaml", ".yml"):
        if images:
            raise OptionError(f"--images is for COCO JSON; {file} names its pictures.")
        return read_yolo_data(file, split or "val", needs_pictures)
    if suffix != ".json":
        raise InputError(
            f"{file} is no kind of data set that can be read. Give an Ultralytics "
            "data.yaml, or COCO annotations in a .json file."
        )
    if split:
        raise OptionError(f"--split is for a data.yaml; {file} holds one split.")
    dataset = read_coco_data(file)
    return _with_pictures(dataset, images) if needs_pictures else dataset


def _with_pictures(dataset: Dataset, images: Path | None) -> Dataset:
    stated = [picture.path for picture in dataset.pictures]
    spellings = [stated]
    names = [Path(path.name) for path in stated]
    # Labelling tools leave their own folders in.
    if len(set(names)) == len(set(stated)):
        spellings.append(names)

    def found(choice: tuple[Path, list[Path]]) -> int:
        tried = spread(choice[1], _TRIED_PICTURES)
        return sum(os.path.isfile(choice[0] / path) for path in tried)  # noqa: PTH113 (it never raises)

    folders = [images] if images else _usual_folders(dataset.file)
    best = max(((f, paths) for paths in spellings for f in folders), key=found)
    if not found(best):
        raise InputError(
            f"The pictures of {dataset.file}, such as {stated[0]}, are not "
            f"{f'in {images}' if images else 'in the usual places beside it'}. Name "
            "their folder with --images."
        )
    folder, paths = best
    pairs = zip(dataset.pictures, paths)
    return replace(dataset, pictures=[p._replace(path=folder / to) for p, to in pairs])


def _usual_folders(file: Path) -> list[Path]:
    """For annotations/instances_val2017.json, these include val2017/."""
    split = file.stem.rpartition("_")[2]
    inside = split, f"images/{split}", f"{split}/images", "", "images", "data"
    return [
        base / name for base in (file.parent, file.parent / "..") for name in inside
    ]
