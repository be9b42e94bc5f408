"""Remembers the detections of a whole data set, compactly, and scores them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from edgepost.detections import Detections
from edgepost.evaluation.dataset import Dataset, Truth
from edgepost.evaluation.measures import Boxes
from edgepost.evaluation.precision import Precision, Row, average_precision
from edgepost.types import Array, Size

_UNREAD_SIZE = (640, 640)  # any will do where nothing is found


class Tally:
    """One measure's detections.

    Args:
        measure: What is scored.
        dataset: What it is scored against.
        categories: The category of each class that counts.
        limit: The most detections of a class that count in a picture.
    """

    def __init__(
        self,
        measure: Boxes,
        dataset: Dataset,
        categories: Mapping[int, int],
        limit: int,
    ) -> None:
        self.measure = measure
        self._dataset, self._categories, self._limit = dataset, categories, limit
        self._sizes = [picture.size or _UNREAD_SIZE for picture in dataset.pictures]
        self._parts: list[Sequence[Array]] = []

    def add(self, picture: int, size: Size, found: Detections) -> None:
        """Takes a picture's detections. The objects of one never added are missed."""
        self._sizes[picture] = size
        present = {truth.category for truth in self._dataset.pictures[picture].truths}
        kept, categories = [], []
        counts: dict[int, int] = defaultdict(int)
        for index, class_id in enumerate(found.class_id.tolist()):
            counts[class_id] += 1
            if class_id in self._categories and counts[class_id] <= self._limit:
                kept.append(index)
                categories.append(self._categories[class_id])
        contested = np.array([category in present for category in categories], bool)
        self._parts.append(
            (
                np.array(categories, np.int32),
                np.full(len(kept), picture, np.int32),
                found.confidence[kept],
                self.measure.shapes(found, np.array(kept, np.intp), contested),
            )
        )

    def scores(self) -> Iterator[tuple[int, Precision]]:
        """Yields each category that has something to find, with its precision."""
        categories, pictures, scores, shapes = map(np.concatenate, zip(*self._parts))
        self._parts.clear()
        objects = defaultdict(list)
        for index, picture in enumerate(self._dataset.pictures):
            for truth in picture.truths:
                objects[truth.category].append((index, truth))
        for category in sorted(self._categories.values()):
            truths = [self._truth_row(*each) for each in objects[category]]
            chosen = np.flatnonzero(categories == category)
            places = _pooled(pictures[chosen], [i for i, _ in objects[category]])
            columns = (c.tolist() for c in (places, scores[chosen], shapes[chosen]))
            precision = average_precision(
                self.measure.iou_type,
                truths,
                [*map(self._found_row, *columns)],
                self._sizes,
                self._dataset.sigmas,
            )
            if precision is not None:
                yield category, precision

    def _truth_row(self, picture: int, truth: Truth) -> Row:
        size = self._sizes[picture]
        scale = np.array(size[::-1] if self._dataset.in_fractions else (1, 1))
        return {**self.measure.of_truth(truth, scale, size), "image_id": picture}

    def _found_row(self, picture: int, score: float, shape: Any) -> Row:
        key, value = self.measure.of_shape(shape, self._sizes[picture])
        return {"image_id": picture, "score": score, "area": 1, key: value}


def _pooled(pictures: Array, labelled: Sequence[int]) -> Array:
    """Numbers each run of pictures without objects as its first.

    The evaluator pays for each picture. All that is found in those is wrong, wherever
    it lies, and equal scores keep their order.
    """
    starts = np.unique([0, *labelled, *(index + 1 for index in labelled)])
    pooled: Array = starts[starts.searchsorted(pictures, "right") - 1]
    return pooled
