"""What is scored: a model that runs on the pictures, or its recordings."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Generator, NamedTuple, Union

from edgepost import pipeline
from edgepost.board import find_board
from edgepost.detector import Detector
from edgepost.errors import EdgepostWarning, InputError, OptionError
from edgepost.evaluation.dataset import Dataset
from edgepost.evaluation.recorded import Recordings
from edgepost.layout.hints import Hints
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.replay import Replayer
from edgepost.sinks.base import Result
from edgepost.sources.listing import Entry

Outcomes = Generator[Union[Result, InputError], None, None]


class Subject(NamedTuple):
    """`outcomes` has a Result or an error for each picture, in order."""

    path: Path
    layout: Layout
    outcomes: Outcomes


class Entrant(NamedTuple):
    """A model or its recordings, with the keyword arguments of a Detector.

    With `shares_size`, its `imgsz` may have been meant for the other model alone.
    """

    path: Path
    recordings: Recordings | None
    options: dict[str, Any]
    shares_size: bool = False

    def open(self, dataset: Dataset, cleanup: ExitStack) -> Subject:
        if self.recordings:
            return _replaying(self.recordings, dataset, self.options, cleanup)
        detector = cleanup.enter_context(self._detector())
        entries = (Entry(each.path, n) for n, each in enumerate(dataset.pictures))
        outcomes = cleanup.enter_context(closing(pipeline.detect(detector, entries)))
        return Subject(self.path, detector.layout, outcomes)

    def _detector(self) -> Detector:
        try:
            return Detector(self.path, **self.options)
        except OptionError as error:
            if not (self.shares_size and "input is fixed" in str(error)):
                raise
        others = {k: v for k, v in self.options.items() if k != "imgsz"}
        detector = Detector(self.path, **others)
        notice = f"{self.path} has another, fixed input size, and runs at that."
        warnings.warn(notice, EdgepostWarning, stacklevel=2)
        return detector


def _replaying(
    recordings: Recordings,
    dataset: Dataset,
    options: dict[str, Any],
    cleanup: ExitStack,
) -> Subject:
    """Opens recordings. The first that can be read gives the layout."""
    rest = dict(options)
    hints, board = Hints.taken_from(rest), find_board(rest.pop("board"))
    device, check = rest.pop("device"), rest.pop("check")
    replayer = Replayer(board.backend, device, hints, Options.of(rest), check)
    cleanup.enter_context(closing(replayer))
    files, folder = recordings.of(dataset.pictures), recordings.folder

    def replayed() -> Outcomes:
        entries = (Entry(file, frame) for frame, file in enumerate(files) if file)
        outcomes = cleanup.enter_context(closing(replayer.replay(entries)))
        for picture, file in zip(dataset.pictures, files):
            if file:
                yield next(outcomes)
            else:
                yield InputError(
                    f"{folder} has no recording of {picture.path.name}. Record it, or "
                    "pass --recorded-only."
                )

    first = next((each for each in replayed() if isinstance(each, Result)), None)
    if first is None:
        raise next(
            e for e, f in zip(replayed(), files) if f and isinstance(e, InputError)
        )
    return Subject(folder, first.layout, replayed())
