"""Matches a model's classes with a data set's categories."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple, Sequence

from edgepost.errors import InputError
from edgepost.evaluation.dataset import Dataset, some
from edgepost.layout.names import numbered_names

# Darknet's label file for COCO has Pascal VOC's words.
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
}


class Matching(NamedTuple):
    """The category of each class that is scored, and what the user should know."""

    categories: dict[int, int]
    notes: list[str]


def match_classes(
    model: object, names: Sequence[str], wanted: Sequence[bool], dataset: Dataset
) -> Matching:
    """Matches by name, or in order if a side has no names. Refuses what is in doubt."""
    labelled = {truth.category for truth in dataset.objects()}
    classes = [index for index, is_wanted in enumerate(wanted) if is_wanted]
    ours, theirs = [*map(_key, names)], [*map(_key, dataset.names)]
    notes = []
    if ours == theirs and not _unnamed(names):
        pairs = {index: index for index in classes}
    elif _unnamed(names) or _unnamed(dataset.names):
        _check_counts(model, names, dataset)
        pairs = {index: index for index in classes}
        nameless = model if _unnamed(names) else dataset.file
        notes.append(
            f"{nameless} has no class names, so classes were matched in order."
        )
    else:
        pairs = {i: theirs.index(ours[i]) for i in classes if ours[i] in theirs}
        for index in pairs:
            if max(ours.count(ours[index]), theirs.count(ours[index])) > 1:
                raise InputError(
                    f"{model} or {dataset.file} has two classes named "
                    f"{names[index]!r}, so they cannot be matched. Rename one, in the "
                    "data set or with --names."
                )
        spare = [names[index] for index in classes if index not in pairs]
        unknown = [dataset.names[c] for c in sorted(labelled) if theirs[c] not in ours]
        if spare and unknown:  # they may be the same classes in other words
            raise InputError(
                f"{dataset.file} has objects of {some(map(repr, unknown))}, which "
                f"{model} has no class for, and lacks its {some(map(repr, spare))}. "
                "If these are other words for the same, give the model's classes in "
                "the data set's words with --names FILE. If not, choose the classes "
                "that both have with --classes."
            )
        if unknown:
            notes.append(f"Left out, as {model} has no such class: {some(unknown)}.")
    scored = {
        index: category for index, category in pairs.items() if category in labelled
    }
    if not scored:
        raise InputError(
            f"{dataset.file} has no object of {some(names[i] for i in classes)}, so "
            "nothing can be scored. Choose other --classes, or another data set."
        )
    return Matching(scored, notes)


def _key(name: str) -> str:
    """Takes "Hot_dog" as "hotdog", but "1-2" is not "12"."""
    folded = unicodedata.normalize("NFC", name).casefold()
    key = re.sub(r"[ _-]+(?=[^\W\d])|(?<=[^\W\d])[ _-]+(?=\d)", "", folded)
    return _SYNONYMS.get(key, key)


def _unnamed(names: Sequence[str]) -> bool:
    return tuple(names) == numbered_names(len(names))


def _check_counts(model: object, names: Sequence[str], dataset: Dataset) -> None:
    if len(names) == len(dataset.names):
        return
    if _unnamed(names):
        cause, fix = model, "Give the model's class names with --names FILE"
    else:
        cause, fix = dataset.file, "Add the names to the data set"
    raise InputError(
        f"{model} has {len(names)} classes and {dataset.file} has "
        f"{len(dataset.names)}, and {cause} has no names to match them by. {fix}."
    )
