"""Reads a data set from an Ultralytics data.yaml and its label files."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterator, Sequence

from edgepost import checks
from edgepost.documents import read_document
from edgepost.errors import InputError, OptionError
from edgepost.evaluation.dataset import Dataset, Picture, Truth, portable_path
from edgepost.evaluation.limits import MAX_CATEGORIES, check_pictures
from edgepost.files import accessing, read_text
from edgepost.layout.names import listed_names, numbered_names
from edgepost.mark import is_marked
from edgepost.sources.labels import label_file, read_objects, under_labels
from edgepost.sources.listing import PICTURE_SUFFIXES
from edgepost.types import Size

_NOT_LABELS = ("classes.txt",)  # LabelImg keeps it among them


def read_yolo_data(file: Path, split: str, needs_pictures: bool) -> Dataset:
    """Reads one split. Label files can stand in for pictures that are not needed."""
    data = read_document(file)
    if not isinstance(data, dict):
        raise InputError(f"{file} is no data.yaml: expected the keys val and names.")
    try:
        names, keypoint_shape = _names(file, data), _keypoint_shape(data)
        sigmas = _sigmas(data, keypoint_shape)
    except OptionError as error:
        raise InputError(f"{file}: {error}") from None

    paths: dict[Path, None] = {}
    from_labels = False
    with accessing("read the data set", file):
        for place in _places(file, data, split):
            before = len(paths)
            for path in _pictures_at(place, file.parent):
                paths[path] = None
                check_pictures(file, len(paths))
            if len(paths) == before and not needs_pictures:
                paths.update(dict.fromkeys(_labelled_pictures(place)))
                check_pictures(file, len(paths))
                from_labels |= len(paths) > before
            if len(paths) == before and not any(_pictures_at(place, file.parent)):
                raise InputError(
                    f"{place} holds no pictures ({', '.join(PICTURE_SUFFIXES)}). Copy "
                    f"them there, or correct `{split}` in {file}."
                )
        pictures = [
            Picture(path, [*_truths(path, len(names), keypoint_shape, file)])
            for path in sorted(paths)
        ]
    if not any(picture.truths for picture in pictures):
        first = pictures[0].path.with_suffix(".txt")
        raise InputError(
            f"No picture of {file} has a labelled object. Expected label files such "
            f"as {under_labels(first) or first}."
        )
    return Dataset(file, pictures, names, True, sigmas, from_labels)


def _names(file: Path, data: dict[Any, Any]) -> tuple[str, ...]:
    count = data.get("nc")
    if re.fullmatch(r"\d{1,9}", str(count)):  # without `names`, it is read as text
        count = int(str(count))
    if count is not None:
        count = checks.whole_number("nc", count, 1, MAX_CATEGORIES)
    if data.get("names") is None:
        if count is None:
            raise InputError(f"{file} has neither `names` nor `nc`. List its classes.")
        return numbered_names(count)
    names = listed_names(data["names"], str(file))
    if count not in (None, len(names)):
        raise InputError(
            f"{file} has {len(names)} names, but nc is {count}. Correct one of them."
        )
    return names


def _keypoint_shape(data: dict[Any, Any]) -> Size | None:
    shape = data.get("kpt_shape")
    if shape is None:
        return None
    if not (isinstance(shape, list) and shape[1:] in ([2], [3])):
        raise OptionError(f"kpt_shape is {shape!r}; expected a pair such as [17, 3].")
    return checks.whole_number("The first of kpt_shape", shape[0], 1), int(shape[1])


def _sigmas(data: dict[Any, Any], keypoint_shape: Size | None) -> list[float] | None:
    sigmas = data.get("kpt_oks_sigmas")
    if sigmas is None or keypoint_shape is None:
        return None
    if not isinstance(sigmas, list) or len(sigmas) != keypoint_shape[0]:
        raise OptionError(f"kpt_oks_sigmas is no list of {keypoint_shape[0]} numbers.")
    for sigma in sigmas:
        checks.positive("One of kpt_oks_sigmas", sigma)
    return sigmas


def _places(file: Path, data: dict[Any, Any], split: str) -> Iterator[Path]:
    """Yields the folders and lists that a split names."""
    stated = data.get(split)
    if not stated:
        splits = [key for key in ("val", "valid", "test", "train") if data.get(key)]
        other = f", or pass --split {splits[0]}" if splits else ""
        raise InputError(f"{file} has no `{split}`. Name its pictures there{other}.")
    root = file.parent / portable_path(str(data.get("path") or ""))
    for entry in stated if isinstance(stated, list) else [stated]:
        if not isinstance(entry, (str, int)):
            raise InputError(
                f"`{split}` in {file} holds {entry!r}; expected a folder, a .txt list "
                "of pictures, or a list of those."
            )
        path = portable_path(str(entry))
        # `path` is often that of the machine which trained the model.
        base = root if root.is_dir() else file.parent
        tried = [base / path]
        if path.parts[:1] == ("..",):  # Roboflow's, for a folder beside the file
            tried.append(base.joinpath(*path.parts[1:]))
        found = [each for each in tried if each.exists()]
        found += [each for each in tried if (under_labels(each) or each).is_dir()]
        if not found:
            raise InputError(
                f"`{split}` in {file} is {entry}, but there is no {root / path}. "
                "Correct it or `path`; relative paths start beside the file."
            )
        yield found[0]


def _pictures_at(place: Path, beside: Path) -> Iterator[Path]:
    if not place.is_file():
        # What `run --save` left among the pictures would count as background.
        found = _files_under(place, PICTURE_SUFFIXES)
        yield from (path for path in found if label_file(path) or not is_marked(path))
    elif place.suffix.lower() in PICTURE_SUFFIXES:
        yield place
    else:
        for number, line in enumerate(read_text(place).splitlines(), 1):
            if not line.strip():
                continue
            path = portable_path(line)
            if path.suffix.lower() not in PICTURE_SUFFIXES:
                raise InputError(
                    f"Line {number} of {place} names no picture. Expected a path on "
                    "each line, such as images/val/1.jpg."
                )
            tried = place.parent / path, beside / path
            yield next((p for p in tried if p.exists() or label_file(p)), tried[0])


def _labelled_pictures(folder: Path) -> Iterator[Path]:
    labels = under_labels(folder) or folder
    for path in _files_under(labels, (".txt",)):
        if path.name not in _NOT_LABELS:
            yield folder / path.relative_to(labels)


def _files_under(folder: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    seen = set()
    walk = os.walk(folder, onerror=refuse, followlinks=True) if folder.is_dir() else ()
    for parent, folders, names in walk:
        real = Path(parent).resolve()
        is_new = real not in seen  # links can form a loop
        seen.add(real)
        folders[:] = sorted(n for n in folders if is_new and not n.startswith("."))
        for path in (Path(parent, name) for name in names if is_new):
            if path.suffix.lower() in suffixes and not path.name.startswith("."):
                yield path


def _truths(
    picture: Path, classes: int, keypoint_shape: Size | None, file: Path
) -> Iterator[Truth]:
    path = label_file(picture)
    for label in read_objects(path, keypoint_shape) if path else ():
        if label.class_id >= classes:
            raise InputError(
                f"{path} has an object of class {label.class_id}, but {file} has "
                f"classes 0 to {classes - 1}. Correct one of them."
            )
        x, y, width, height = label.box.tolist()
        yield Truth(
            label.class_id,
            (x - width / 2, y - height / 2, width, height),
            None if label.polygon is None else [label.polygon],
            label.keypoints,
        )
