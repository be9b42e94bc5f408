"""The timing loops of `edgepost bench`, and of the comparisons with peers."""

from __future__ import annotations

from collections import deque
from itertools import count, cycle, islice
from math import ceil
from time import perf_counter
from typing import Any, Callable, Iterable, Iterator, Sequence, Tuple, TypeVar

from edgepost.types import Array

Item = TypeVar("Item")
# A call, and its arguments for each frame.
Turn = Tuple[Callable[..., Any], Sequence[Sequence[Any]]]

_MORE_THAN_A_CACHE = 64 << 20
_MOST_FRAMES = 256


def rounds(
    turns: Sequence[Turn], seconds: float, fewest: int = 1
) -> Iterator[list[list[float]]]:
    """Yields, round by round, each turn's milliseconds for each of its frames.

    A turn goes through all of its frames, so that no call finds its own in a near
    cache. The first round only warms up.
    """
    for turn in turns:
        _milliseconds(*turn)
    end = perf_counter() + seconds
    while fewest > 0 or perf_counter() < end:
        yield [_milliseconds(*turn) for turn in turns]
        fewest -= 1


def frame_rate(
    stream: Callable[[Iterable[Any]], Iterable[Any]],
    frames: Sequence[Any],
    seconds: float,
) -> float:
    """Feeds frames for so long, and counts from the first in to the last result."""
    start, fed = perf_counter(), count()
    deque(stream(x for x, _ in zip(for_seconds(frames, seconds), fed)), maxlen=0)
    return next(fed) / (perf_counter() - start)


def for_seconds(frames: Sequence[Item], seconds: float) -> Iterator[Item]:
    """Yields the frames over and over, and at least one."""
    end = perf_counter() + seconds
    for frame in cycle(frames):
        yield frame
        if perf_counter() >= end:
            return


def reached(
    call: Callable[[Item], object], frames: Sequence[Item], seconds: float
) -> Sequence[Item]:
    """Warms up on as many frames as there is time for, and returns those."""
    once = islice(for_seconds(frames, seconds), len(frames))
    return frames[: sum(1 for _ in map(call, once))]


def more_than_a_cache(frames: Sequence[Sequence[Array]]) -> list[Sequence[Array]]:
    """Returns the frames, and then as many copies of them all as that takes."""
    size = sum(array.nbytes for frame in frames for array in frame)
    more = min(ceil(_MORE_THAN_A_CACHE / size), ceil(_MOST_FRAMES / len(frames))) - 1
    return [*frames, *([array.copy() for array in each] for each in [*frames] * more)]


def _milliseconds(
    call: Callable[..., Any], frames: Sequence[Sequence[Any]]
) -> list[float]:
    times = []
    for arguments in frames:
        start = perf_counter()
        call(*arguments)
        times.append((perf_counter() - start) * 1e3)
    return times
