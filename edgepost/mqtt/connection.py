"""Keeps a connection to a broker up, on a thread that makes every call to paho."""

from __future__ import annotations

import logging
import random
import socket
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from threading import Condition, Event, Thread
from time import monotonic

from paho.mqtt.properties import Properties

from edgepost.mqtt import settings
from edgepost.mqtt.address import Address
from edgepost.mqtt.failures import LinkError
from edgepost.mqtt.link import Link

# A user property on every result, so that none is ever taken for a frame.
RESULT_MARK = ("edgepost", "result")
POLL_SECONDS = 0.1
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 5.0
_STEADY_SECONDS = 30
_JOIN_SECONDS = 3
_log = logging.getLogger("edgepost")


class Connection(ABC):
    """Reconnects with back-off. Its hooks run on its thread, and may raise LinkError.

    Attributes:
        successes: How many connections came to work.
        failure: Why the last attempt ended; None while one works.
        failures: How many attempts in a row came to nothing.
        brief: How many connections in a row worked, but not for long.
        fatal: What ended the thread.
    """

    def __init__(self, address: Address) -> None:
        self.address, self.client_id = address, ""
        self.successes = self.failures = self.brief = 0
        self.failure: LinkError | None = None
        self.fatal: Exception | None = None
        self._login = settings.login(address)
        self._tls = settings.tls_context(address)
        self._session: Properties | None = None
        self._changed, self._closing = Condition(), Event()
        self._working_since: float | None = None
        self._refusal: Exception | None = None  # paho's callbacks leave it to be raised
        self._said: set[str] = set()
        self._thread = Thread(target=self._run, name="edgepost-mqtt", daemon=True)

    def start(self, client_id: str) -> None:
        self.client_id = client_id
        self._bell, self._bell_pull = socket.socketpair()
        self._bell_pull.setblocking(False)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._wake()
            self._thread.join(_JOIN_SECONDS)  # it may be stuck in DNS or a handshake

    @abstractmethod
    def _begin(self, link: Link) -> None:
        """Takes a new connection, and calls `_succeed` once that is of use."""

    @abstractmethod
    def _send(self, link: Link) -> None:
        """Sends whatever is due."""

    @abstractmethod
    def _end(self, failure: LinkError) -> None:
        """Follows each attempt. Any error that it raises is fatal."""

    def _is_overfull(self) -> bool:
        return False

    def _give_up(self, error: Exception) -> None:
        with self._changed:
            self.fatal = error
            self._changed.notify_all()

    def _succeed(self) -> None:
        if self._working_since is None:
            if self.failure:
                _log.warning(f"Connected to {self.address.name}.")
            self._working_since, self.failure, self.failures = monotonic(), None, 0
            self.successes += 1

    def _wake(self) -> None:
        with suppress(OSError):  # rung already, or closed
            self._bell_pull.send(b"!")

    def _say_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            _log.warning(notice)

    def _run(self) -> None:
        with self._bell, self._bell_pull:
            try:
                self._keep_connected()
            except Exception as error:
                self._give_up(error)

    def _keep_connected(self) -> None:
        delay = _FIRST_DELAY
        while not self._closing.is_set():
            try:
                self._serve()
            except LinkError as failure:
                if self._note(failure) > _STEADY_SECONDS:
                    delay = _FIRST_DELAY
            # The jitter keeps a pool of boards from returning all at once.
            self._closing.wait(delay * random.uniform(0.75, 1))
            delay = min(2 * delay, _LONGEST_DELAY)

    def _serve(self) -> None:
        with closing(Link(self.client_id, self.address, self._bell)) as link:
            link.client.username_pw_set(*self._login)
            if self._tls:
                link.client.tls_set_context(self._tls)
            link.open(self._session)
            self._begin(link)
            while not self._closing.is_set():
                self._send(link)
                link.exchange(hold=self._is_overfull())
                if self._refusal:
                    raise self._refusal
            self._send(link)
            link.part()

    def _note(self, failure: LinkError) -> float:
        """Counts and reports an attempt's end. Returns the seconds that it worked."""
        since, self._working_since = self._working_since, None
        lasted = 0 if since is None else monotonic() - since
        is_news, self.failure = str(failure) != str(self.failure), failure
        self.failures += since is None
        self.brief = self.brief + 1 if 0 < lasted < _STEADY_SECONDS else 0
        self._refusal = None
        self._end(failure)
        if is_news:
            verb = "Cannot connect to" if since is None else "Lost"
            _log.warning(f"{verb} {self.address.name}: {failure} Trying again.")
        return lasted
