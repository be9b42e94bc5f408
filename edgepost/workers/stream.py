"""Feeds a pool from an iterable, on a thread of its own, and keeps the order."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from enum import Enum, auto
from queue import SimpleQueue
from typing import Any, Iterator, Sequence

from edgepost.errors import EdgepostError
from edgepost.frames import Frame
from edgepost.workers.base import THREAD_NAME, Batch, keep_to
from edgepost.workers.pool import CLOSED, Pool

# Closing waits this long for a frame that is being read, such as a camera's.
_PATIENCE_SECONDS = 2


class Cue(Enum):
    """What a live feed may give a Stream between its frames.

    Attributes:
        RESERVE: Wait for a slot now, so that the next frame is fresh when it gets one.
        FLUSH: Start the batch as it is, as no further frame is at hand.
        GAP: Yield None in this place.
    """

    RESERVE = auto()
    FLUSH = auto()
    GAP = auto()


class Stream:
    """Iterates over finished batches, and waits for no later frame to do so.

    Each frame is pre-processed before the next is asked for, so a source may reuse
    its buffer.
    """

    def __init__(
        self, pool: Pool, frames: Iterator[Any], pixel_format: str, cpus: Sequence[int]
    ) -> None:
        self._pool = pool
        self._started: SimpleQueue[Future[Batch] | BaseException | Cue | None]
        self._started = SimpleQueue()
        self._room = threading.Semaphore(pool.depth + 1)
        self._filling: Batch | None = None
        self._closed = False
        self._reader = threading.Thread(
            target=self._read,
            args=(frames, pixel_format, cpus),
            name=f"{THREAD_NAME} reader",
            daemon=True,  # a source may block for ever
        )
        self._reader.start()

    def __iter__(self) -> Iterator[Batch | None]:
        for item in iter(self._started.get, None):
            if isinstance(item, BaseException):
                raise item
            yield None if isinstance(item, Cue) else item.result()
            self._room.release()

    def close(self) -> None:
        """Stops reading, so that the caller may close the source."""
        if not self._closed:
            self._started.put(EdgepostError(CLOSED))  # for a thread that still waits
            self._closed = True
            self._room.release()
            if threading.current_thread() is not self._reader:
                self._reader.join(_PATIENCE_SECONDS)

    def _read(
        self, frames: Iterator[Any], pixel_format: str, cpus: Sequence[int]
    ) -> None:
        try:
            keep_to(cpus)
            try:
                for pixels in frames:
                    if isinstance(pixels, Cue):
                        self._follow(pixels)
                    elif not self._closed:
                        self._add(Frame.of(pixels, pixel_format))
                    if self._closed:
                        break
            finally:
                self._flush()
        except BaseException as error:
            self._started.put(error)
        self._started.put(None)

    def _follow(self, cue: Cue) -> None:
        if cue is Cue.RESERVE:
            self._reserve()
            return
        self._flush()
        if cue is Cue.GAP and self._wait_for_room():
            self._started.put(cue)

    def _add(self, frame: Frame) -> None:
        box, batch = self._pool.letterbox(frame), self._filling
        if batch and any(b.input_size != box.input_size for b in batch.letterboxes[:1]):
            self._flush()
        if batch := self._reserve():
            self._pool.load(batch, frame, box)
            if len(batch.letterboxes) == self._pool.batch_size:
                self._flush()

    def _reserve(self) -> Batch | None:
        if not self._filling and self._wait_for_room():
            self._filling = self._pool.open()
        return self._filling

    def _wait_for_room(self) -> bool:
        return not self._closed and self._room.acquire() and not self._closed

    def _flush(self) -> None:
        batch, self._filling = self._filling, None
        if batch:
            try:
                if batch.letterboxes:
                    self._started.put(self._pool.start(batch))
                else:
                    self._room.release()
            finally:
                self._pool.drop(batch)
