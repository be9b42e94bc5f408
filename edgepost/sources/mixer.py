"""Reads all sources at once, and serves their frames in turn."""

from __future__ import annotations

import threading
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Sequence

from edgepost.errors import InputError
from edgepost.sources.base import Shot, Source

_POLL_SECONDS = 0.1  # a signal handler may set `stop`, but must take no lock


@dataclass(eq=False)
class _Lane:
    """Sources that one thread reads one after another, and what waits to be served."""

    sources: Sequence[Source]
    waiting: deque[Shot | InputError] = field(default_factory=deque)
    ended: bool = False
    failure: BaseException | None = None

    @property
    def idle(self) -> bool:
        hopeless = self.sources[0].unreachable is not None
        return not self.waiting and (self.ended or hopeless)


class Mixer:
    """Each stream has a lane, and all local files share one.

    Args:
        sources: It closes them.
        stop: Once this is set, nothing more is served.
        room: How many frames may wait in a lane that drops none.
    """

    def __init__(
        self, sources: Sequence[Source], stop: threading.Event, room: int = 2
    ) -> None:
        files = [source for source in sources if source.local]
        streams = [[source] for source in sources if not source.local]
        self._sources, self._stop, self._room = sources, stop, room
        self._lanes = deque(_Lane(each) for each in (files, *streams) if each)
        self._changed = threading.Condition()
        self._halted = threading.Event()
        self._threads = [
            threading.Thread(
                target=self._read, args=(lane,), name="edgepost source", daemon=True
            )
            for lane in self._lanes
        ]
        self.has_streams = bool(streams)
        for thread in self._threads:
            thread.start()

    @property
    def ready(self) -> bool:
        """Whether `take` has something."""
        with self._changed:
            return any(lane.waiting for lane in self._lanes)

    @property
    def left_undone(self) -> bool:
        """Whether a source that has an end was not served to it."""
        with self._changed:
            return any(not (x.idle or x.sources[0].live) for x in self._lanes)

    def wait(self) -> bool:
        """Waits a moment at most to be `ready`. Returns False if it never will be."""
        with self._changed:
            self._changed.wait_for(lambda: self.ready or self._over(), _POLL_SECONDS)
            return not self._over()

    def take(self) -> Shot | InputError:
        """Serves the lane that has waited longest for its turn."""
        with self._changed:
            lane = next(lane for lane in self._lanes if lane.waiting)
            self._lanes.remove(lane)
            self._lanes.append(lane)
            item, source = lane.waiting.popleft(), lane.sources[0]
            self._changed.notify_all()
            if not (isinstance(item, Shot) and source.drops):
                return item
            origin = replace(
                item.origin,
                frame=item.origin.frame - source.dropped,
                details={**item.origin.details, "dropped": source.dropped},
            )
            return replace(item, origin=origin)

    def unreachable(self) -> list[InputError]:
        """Returns the errors of the streams that never gave a frame."""
        return [each.unreachable for each in self._sources if each.unreachable]

    def halt(self) -> None:
        """Tells the sources to end, and does not wait for them."""
        with self._changed:
            self._halted.set()
            self._changed.notify_all()

    def close(self) -> None:
        self.halt()
        with ExitStack() as stack:
            for source in self._sources:
                stack.callback(source.close)
            # A thread that came back from OpenCV while Python exits would abort it.
            for thread in self._threads:
                thread.join()

    def _over(self) -> bool:
        if self._stop.is_set() or self._halted.is_set():
            return True
        for lane in self._lanes:
            if lane.failure and not lane.waiting:
                raise lane.failure
        return all(lane.idle for lane in self._lanes)

    def _read(self, lane: _Lane) -> None:
        try:
            for source in lane.sources:
                with closing(source.shots(self._halted)) as shots:
                    if not all(self._put(lane, source, item) for item in shots):
                        return
                if self._halted.is_set():
                    return
        except BaseException as error:
            lane.failure = error
            return
        with self._changed:
            lane.ended = True
            self._changed.notify_all()

    def _put(self, lane: _Lane, source: Source, item: Shot | InputError) -> bool:
        with self._changed:
            if source.drops:
                source.dropped += len(lane.waiting)
                lane.waiting.clear()
            while len(lane.waiting) >= self._room and not self._halted.is_set():
                self._changed.wait()
            lane.waiting.append(item)
            self._changed.notify_all()
            return not self._halted.is_set()
