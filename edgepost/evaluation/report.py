"""Puts scores into JSON and into a table."""

from __future__ import annotations

from collections import Counter
from statistics import fmean
from typing import Any, Dict, Iterator, Mapping, Sequence

from edgepost.evaluation.dataset import Dataset
from edgepost.evaluation.precision import Precision
from edgepost.evaluation.scoring import Scores
from edgepost.layout.options import Options

Data = Dict[str, Any]

_TITLES = {"map50_95": "mAP50-95", "map50": "mAP50"}
_EXTRA_MEASURES = ("masks", "keypoints")
_SETTINGS = ("conf", "iou", "max_det", "agnostic", "multi_label", "nms")


def as_data(
    scores: Sequence[Scores], dataset: Dataset, options: Options, notes: Sequence[str]
) -> Data:
    """Returns the report on a model, or on a model and the one it is set against."""
    counts = Counter(truth.category for truth in dataset.objects())

    def measured(by_measure: Mapping[str, Mapping[int, Precision]]) -> Data:
        parts = {}
        for measure, values in by_measure.items():
            means = Precision(*map(fmean, zip(*values.values())))
            per_class = [
                {"name": dataset.names[c], "objects": counts[c], **value._asdict()}
                for c, value in values.items()
            ]
            parts[measure] = {**means._asdict(), "per_class": per_class}
        return {**parts.pop("boxes"), **parts}

    first, *others = (
        {"model": str(each.path), "unread": each.unread, **measured(each.precision)}
        for each in scores
    )
    all_notes = [*notes, *(note for each in scores for note in each.notes)]
    data = {
        "data": str(dataset.file),
        "pictures": len(dataset.pictures),
        "objects": sum(counts[category] for category in scores[0].precision["boxes"]),
        "settings": {name: getattr(options, name) for name in _SETTINGS},
        "notes": [*dict.fromkeys(all_notes)],
        **first,
    }
    if others:
        data.update(against=others[0], difference=measured(_difference(*scores)))
    return data


def _difference(ours: Scores, theirs: Scores) -> dict[str, dict[int, Precision]]:
    return {
        measure: {
            category: Precision(
                *(a - b for a, b in zip(value, theirs.precision[measure][category]))
            )
            for category, value in values.items()
        }
        for measure, values in ours.precision.items()
        if measure in theirs.precision
    }


def as_lines(data: Data) -> Iterator[str]:
    """Yields a table for each measure. The means come last, where the eye lands."""
    for measure in ("boxes", *_EXTRA_MEASURES):
        models = [data, data.get("against", {}), data.get("difference", {})]
        parts = [each if measure == "boxes" else each.get(measure) for each in models]
        if parts[0]:
            yield from _table(measure, parts if all(parts) else parts[:1])
            yield ""
    against = f" against {data['against']['model']}" if "against" in data else ""
    settings = data["settings"]
    yield (
        f"{data['model']}{against}, on {data['pictures']} picture(s) of "
        f"{data['data']}, at conf {settings['conf']:g} and IoU {settings['iou']:g}."
    )
    yield from data["notes"]


def _table(measure: str, parts: Sequence[Any]) -> Iterator[str]:
    """`parts` is a model's figures, and maybe the other's and the differences."""
    classes = parts[0]["per_class"]
    titles = [measure.capitalize(), "Objects"]
    for title in _TITLES.values():
        titles += [title, "Against", "Change"][: len(parts)]
    total = sum(each["objects"] for each in classes)
    rows = [
        [same[0]["name"], str(same[0]["objects"]), *_figures(same)]
        for same in zip(*(part["per_class"] for part in parts))
    ]
    table = [titles, *rows, ["all", str(total), *_figures(parts)]]
    width = max(len(row[0]) for row in table)
    for name, *cells in table:
        yield name.ljust(width) + "".join(cell.rjust(10) for cell in cells)


def _figures(parts: Sequence[Data]) -> list[str]:
    forms = ".4f", ".4f", "+.4f"
    return [format(p[key], form) for key in _TITLES for p, form in zip(parts, forms)]
