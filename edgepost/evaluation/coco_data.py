"""Reads a data set from a COCO annotation file."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from edgepost.documents import parse_json
from edgepost.errors import InputError
from edgepost.evaluation.dataset import Dataset, Picture, Truth, portable_path
from edgepost.evaluation.limits import MAX_JSON_BYTES, check_pictures
from edgepost.files import read_text
from edgepost.layout.names import listed_names, numbered_names
from edgepost.letterbox import MAX_PICTURE_SIDE
from edgepost.types import Array, Size

_LISTS = ("images", "annotations", "categories")
_FLAGS = {"0": False, "1": True, "false": False, "true": True, "none": False}


def read_coco_data(file: Path) -> Dataset:
    """Reads the annotations. The pictures' paths are as the file states them."""
    data = _parsed(file)
    check_pictures(file, len(data["images"]))
    pictures = {}
    for key, (place, image) in _by_id(file, data, "images").items():
        with _entry(file, "images", place):
            path = portable_path(_text(image, "file_name"))
            pictures[key] = Picture(path, [], _size(image))
    categories = _categories(file, data)
    places = {key: place for place, key in enumerate(categories)}
    for place, annotation in enumerate(data["annotations"]):
        with _entry(file, "annotations", place):
            picture = _named(pictures, annotation, "image_id")
            category = _named(places, annotation, "category_id")
            picture.truths.append(_truth(annotation, category))

    stated = [*categories.values()]
    names = numbered_names(len(stated))
    if any(name is not None for name in stated):
        names = listed_names(stated, f"The list of categories in {file}")
    dataset = Dataset(file, [*pictures.values()], names)
    boxes = [truth.box for truth in dataset.objects()]
    if not boxes:
        raise InputError(f"{file} has no annotated object, so nothing can be scored.")
    if max(map(max, boxes)) <= 1:
        raise InputError(
            f"The boxes in {file} are all within 1 pixel. Expected pixels, not "
            "fractions of the picture: export the data set again as COCO."
        )
    return dataset


def _parsed(file: Path) -> dict[str, list[Any]]:
    try:
        data = parse_json(read_text(file, MAX_JSON_BYTES))
    except ValueError as error:
        raise InputError(f"{file} is not valid JSON: {error}") from None
    for key in _LISTS:
        if not (isinstance(data, dict) and isinstance(data.get(key), list)):
            raise InputError(
                f"{file} has no list of {key}. Expected COCO annotations, with images, "
                "annotations and categories; a file of results is not one."
            )
    return {key: data[key] for key in _LISTS}


@contextmanager
def _entry(file: Path, key: str, place: int) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"Entry {place + 1} of the {key} in {file} cannot be used: {cause}. "
            "Correct it, or export the data set again."
        ) from None


def _by_id(file: Path, data: dict[str, list[Any]], key: str) -> dict[Any, Any]:
    """Returns places and entries by rising id, as COCO's own evaluator takes them."""
    entries = {}
    for place, entry in enumerate(data[key]):
        with _entry(file, key, place):
            if not isinstance(entry, dict):
                raise TypeError("it is no object")
            if _id(entry["id"]) in entries:
                raise ValueError(f"an earlier one has the id {entry['id']!r} too")
            entries[_id(entry["id"])] = place, entry
    return dict(sorted(entries.items(), key=lambda item: (len(item[0]), item[0])))


def _id(value: Any) -> str:
    """Takes 7, 7.0 and "7" as one."""
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if is_whole else value)


def _categories(file: Path, data: dict[str, list[Any]]) -> dict[str, Any]:
    """Returns names by id, without the empty parent that Roboflow puts first."""
    entries = {key: each for key, (_, each) in _by_id(file, data, "categories").items()}
    annotations = (each for each in data["annotations"] if isinstance(each, dict))
    used = {_id(each.get("category_id")) for each in annotations}
    first = entries.get("0", {})
    children = (each for key, each in entries.items() if key != "0")
    parents = [each.get("supercategory") for each in children]
    if "0" not in used and first.get("name") and first["name"] in parents:
        del entries["0"]
    return {key: each.get("name") for key, each in entries.items()}


def _named(known: dict[str, Any], annotation: Any, key: str) -> Any:
    if not isinstance(annotation, dict):
        raise TypeError("it is no object")
    if _id(annotation[key]) not in known:
        raise ValueError(f"its {key} is {annotation[key]!r}, which is not listed")
    return known[_id(annotation[key])]


def _text(entry: dict[str, Any], key: str) -> str:
    if not (isinstance(entry[key], str) and portable_path(entry[key]).name):
        raise ValueError(f"its {key} is {entry[key]!r}")
    return str(entry[key])


def _size(image: dict[str, Any]) -> Size | None:
    height, width = (float(image.get(side) or 0) for side in ("height", "width"))
    if not (0 <= height <= MAX_PICTURE_SIDE and 0 <= width <= MAX_PICTURE_SIDE):
        raise ValueError(f"its size is {width:g}x{height:g}")
    return (round(height), round(width)) if min(height, width) >= 1 else None


def _truth(annotation: dict[str, Any], category: int) -> Truth:
    stated = annotation["bbox"]
    box = _numbers(stated)
    if box is None or len(box) != 4 or box[2:].min() < 0:
        raise ValueError(
            f"its bbox is {str(stated)[:80]}; expected [left, top, width, height]"
        )
    crowd = _FLAGS.get(_id(annotation.get("iscrowd")).lower())
    if crowd is None:
        raise ValueError(f"its iscrowd is {annotation['iscrowd']!r}; expected 0 or 1")
    points = _numbers(annotation.get("keypoints"))
    area = _numbers([annotation.get("area")])
    return Truth(
        category,
        box.tolist(),
        _outline(annotation.get("segmentation")),
        None if points is None or len(points) % 3 else points.reshape(-1, 3),
        float(area[0]) if area is not None and area[0] > 0 else None,
        crowd,
    )


def _outline(stated: Any) -> list[Array] | dict[str, Any] | None:
    """One that is malformed counts as absent: the boxes can be scored all the same."""
    if isinstance(stated, dict):
        return stated
    parts = map(_numbers, stated if isinstance(stated, list) else ())
    whole = (part for part in parts if part is not None and len(part) % 2 == 0)
    return [part.reshape(-1, 2) for part in whole if len(part) >= 6] or None


def _numbers(stated: Any) -> Array | None:
    try:
        values = np.array(stated, float)
    except (TypeError, ValueError):
        return None
    is_list = values.ndim == 1 and values.size
    return values if is_list and np.isfinite(values).all() else None
