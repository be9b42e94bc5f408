"""The contract between a pipeline and its sinks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterator, Protocol

from edgepost.detections import Detections
from edgepost.layout.model import Layout
from edgepost.sources.base import Origin
from edgepost.types import Array, Size


@dataclass(frozen=True, eq=False)
class Result:
    """One frame's detections, in picture pixels. `picture()` returns it as BGR."""

    origin: Origin
    size: Size
    detections: Detections
    layout: Layout
    milliseconds: dict[str, float]
    picture: Callable[[], Array]

    def rows(self) -> Iterator[tuple[list[float], float, int, str]]:
        """Yields each detection's corners, score, class and name."""
        found = self.detections
        columns = found.xyxy, found.confidence, found.class_id
        for xyxy, score, class_id in zip(*(column.tolist() for column in columns)):
            yield xyxy, score, class_id, self.layout.names[class_id]


class Sink(Protocol):
    """Takes results, one frame at a time."""

    def write(self, result: Result) -> None: ...

    def close(self) -> None: ...
