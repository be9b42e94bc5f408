"""Turns Ctrl-C and the like into a request to stop, so that outputs get completed."""

from __future__ import annotations

import signal
from threading import Event
from time import monotonic
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_ECHO_SECONDS = 1  # `timeout` and shells pass on a signal that came directly too


class Interruption:
    """Within its block a first signal sets `stop`, and a later one aborts.

    Attributes:
        stop: Others may set it too.
        number: That of the first signal, or 0.
    """

    def __init__(self) -> None:
        self.stop, self.number = Event(), 0
        self._when = 0.0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Interruption:
        for name in _NAMES:
            number = getattr(signal, name, None)
            # nohup has SIGHUP ignored.
            if number and (
                name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
            ):
                self._handlers[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        if not self.number:
            self.number, self._when = number, monotonic()
            self.stop.set()
        elif monotonic() - self._when > _ECHO_SECONDS:
            raise KeyboardInterrupt
