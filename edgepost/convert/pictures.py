"""The pictures that a conversion is calibrated on and checked with."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from edgepost.frames import Frame, sample_frame
from edgepost.layout.model import Feed
from edgepost.letterbox import Letterbox
from edgepost.runtimes.sizing import InputSizing
from edgepost.sources.listing import spread
from edgepost.sources.pictures import read_picture
from edgepost.types import Array, Size

MOST_CALIBRATED = 200
_MOST_CHECKED = 8


def readable(path: Path) -> Path:
    """Returns the path of a picture, or raises why it cannot be read."""
    read_picture(path)
    return path


@dataclass(frozen=True)
class Pictures:
    """Letterboxes as a Detector does. Without `files`, nothing is quantized."""

    files: Sequence[Path]
    sizing: InputSizing
    feed: Feed

    @property
    def size(self) -> Size:
        """The input's size; the largest, if that varies."""
        return self.sizing.largest_input()

    def sample(self) -> Array:
        """Returns the bundled picture, at `size`."""
        frame = sample_frame()
        box = Letterbox.fit(frame.size, self.size, padding=self.feed.padding)
        return frame.letterboxed(box, self.feed.colour_order)

    def for_calibration(self) -> Iterator[Array]:
        return map(self._letterboxed, self.files)

    def for_checking(self) -> list[Array]:
        """A custom model may find nothing in the sample, so the user's count too."""
        chosen = spread(self.files, _MOST_CHECKED)
        return [self.sample(), *map(self._letterboxed, chosen)]

    def _letterboxed(self, path: Path) -> Array:
        frame = Frame.of(read_picture(path))
        box = self.sizing.letterbox(frame.size, self.feed.padding)
        return frame.letterboxed(box, self.feed.colour_order)
