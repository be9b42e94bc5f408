"""Scores one model, or two, on a data set."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Sequence

from tqdm import tqdm

from edgepost.errors import InputError
from edgepost.evaluation.classes import match_classes
from edgepost.evaluation.dataset import Dataset, Picture, some
from edgepost.evaluation.limits import check_detections
from edgepost.evaluation.measures import choose_measures
from edgepost.evaluation.precision import Precision
from edgepost.evaluation.recorded import Recordings
from edgepost.evaluation.subjects import Entrant, Subject
from edgepost.evaluation.tally import Tally
from edgepost.layout.options import Options
from edgepost.sinks.base import Result

_SHOWN_ERRORS = 20


@dataclass
class Scores:
    """One model's precision by measure and category, and what qualifies it."""

    path: Path
    notes: list[str]
    precision: dict[str, dict[int, Precision]] = field(default_factory=dict)
    unread: int = 0


def pictures_to_score(
    dataset: Dataset, folders: Sequence[Recordings], recorded_only: bool
) -> tuple[Dataset, list[str]]:
    """Returns the data set as recordings extend or narrow it, with notes on that."""
    notes, count = [], len(dataset.pictures)
    if empty := sum(not picture.truths for picture in dataset.pictures):
        notes.append(f"{empty} picture(s) have no labels, and count as background.")
    for recordings in folders if dataset.from_labels else ():
        dataset = recordings.with_background(dataset)
    if added := len(dataset.pictures) - count:
        notes.append(f"{added} recorded picture(s) without labels count as background.")
    count = len(dataset.pictures)
    for recordings in folders if recorded_only else ():
        pairs = zip(dataset.pictures, recordings.of(dataset.pictures))
        dataset = replace(dataset, pictures=[each for each, file in pairs if file])
    if left_out := count - len(dataset.pictures):
        notes.append(f"{left_out} picture(s) without a recording were left out.")
    return dataset, notes


def score(
    entrants: Sequence[Entrant], dataset: Dataset, options: Options
) -> list[Scores]:
    """Opens and matches every model first, so that a mistake shows before the wait."""
    check_detections(dataset.file, len(dataset.pictures), options.max_det)
    with ExitStack() as cleanup:
        runs = [_Run(e.open(dataset, cleanup), dataset, options) for e in entrants]
        if differing := runs[0].categories ^ runs[-1].categories:
            raise InputError(
                f"Only one of the two models has "
                f"{some(dataset.names[each] for each in sorted(differing))}, so their "
                "means would not compare. Choose the classes of both with --classes."
            )
        for run in runs:
            run.detect()
    return [run.scores() for run in runs]


class _Run:
    def __init__(self, subject: Subject, dataset: Dataset, options: Options) -> None:
        self._subject, self._dataset = subject, dataset
        names = subject.layout.names
        wanted = options.wanted_classes(names)
        pairs, notes = match_classes(subject.path, names, wanted, dataset)
        self.categories = set(pairs.values())
        measures, caveats = choose_measures(subject.layout, dataset, [*self.categories])
        self._scores = Scores(subject.path, notes + caveats)
        self._tallies = []
        for measure in measures:
            limit = measure.limit
            if measure.is_crowded(dataset) and options.max_det > limit:
                self._scores.notes.append(
                    f"A picture has more than {limit} objects of a class, so all "
                    f"{measure.name} count, and not only COCO's best {limit}."
                )
                limit = options.max_det
            self._tallies.append(Tally(measure, dataset, pairs, limit))

    def detect(self) -> None:
        subject, pictures = self._subject, self._dataset.pictures
        with _bar(subject.path.name, len(pictures), "picture") as bar:
            for index, outcome in enumerate(subject.outcomes):
                if isinstance(outcome, Result):
                    outcome = self._checked(outcome, pictures[index])
                if isinstance(outcome, InputError):
                    self._scores.unread += 1
                    if self._scores.unread <= _SHOWN_ERRORS:
                        bar.write(f"Error: {outcome}", sys.stderr)
                else:
                    for tally in self._tallies:
                        tally.add(index, outcome.size, outcome.detections)
                bar.update()
        if self._scores.unread == len(pictures):
            raise InputError(f"No picture of {self._dataset.file} could be scored.")

    def scores(self) -> Scores:
        for tally in self._tallies:
            by_category = self._scores.precision[tally.measure.name] = {}
            with _bar(tally.measure.name, len(self.categories), "class") as bar:
                for category, precision in tally.scores():
                    by_category[category] = precision
                    bar.update()
        return self._scores

    def _checked(self, result: Result, picture: Picture) -> Result | InputError:
        layout, source = self._subject.layout, result.origin.name
        if (result.layout.names, result.layout.task) != (layout.names, layout.task):
            return InputError(
                f"{source} has other classes or another task than the first recording. "
                "Record each model into a folder of its own."
            )
        if picture.size and picture.size != result.size:
            return InputError(
                "{} is {}x{}, but its annotations are for {}x{}. Use the picture that "
                "was labelled; EXIF rotation is applied.".format(
                    source, *result.size[::-1], *picture.size[::-1]
                )
            )
        return result


def _bar(title: str, total: int, unit: str) -> tqdm[Any]:
    """It shows only on a terminal."""
    return tqdm(desc=title, total=total, unit=unit, disable=None, leave=False)
