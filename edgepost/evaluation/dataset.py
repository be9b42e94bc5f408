"""A labelled data set, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, NamedTuple, Sequence

from edgepost.types import Array, Size

_SHOWN = 5


class Truth(NamedTuple):
    """One labelled object.

    Attributes:
        category: Its place in the data set's `names`.
        box: Left, top, width and height.
        outline: Polygons, each as (points, 2); or COCO's run lengths.
        keypoints: x, y and a visibility that is 0 where there is no label; (K, 3).
        area: That of its mask, in pixels, where the data set states it.
        crowd: Whether it is a region in which detections count for nothing.
    """

    category: int
    box: Sequence[float]
    outline: list[Array] | dict[str, Any] | None = None
    keypoints: Array | None = None
    area: float | None = None
    crowd: bool = False


class Picture(NamedTuple):
    """A picture's file, which need not exist, and its size where that is stated."""

    path: Path
    truths: list[Truth]
    size: Size | None = None


@dataclass(frozen=True)
class Dataset:
    """Pictures and their objects.

    Attributes:
        file: The file that describes it.
        pictures: In the order that settles equal scores.
        names: Each category's, by rising id; numbered ones if it states none.
        in_fractions: Whether places are fractions of the picture, and not pixels.
        sigmas: Each keypoint's tolerance, where the data set states them.
        from_labels: Whether the pictures are absent and known by their label files
            alone, so that those without objects may be unknown.
    """

    file: Path
    pictures: Sequence[Picture]
    names: tuple[str, ...]
    in_fractions: bool = False
    sigmas: Sequence[float] | None = None
    from_labels: bool = False

    def objects(self) -> list[Truth]:
        """Returns all that are to be found, which crowds are not."""
        truths = (truth for picture in self.pictures for truth in picture.truths)
        return [truth for truth in truths if not truth.crowd]


def portable_path(text: str) -> Path:
    """Reads a path that may have been written on Windows."""
    return Path(text.strip().replace("\\", "/").replace("\0", "\ufffd"))


def some(items: Iterable[object]) -> str:
    """Lists the first few, for a message."""
    listed = [*map(str, items)]
    rest = f" and {len(listed) - _SHOWN} more" if len(listed) > _SHOWN else ""
    return ", ".join(listed[:_SHOWN]) + rest
