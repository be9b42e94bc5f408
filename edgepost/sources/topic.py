"""Takes encoded frames from an MQTT topic."""

from __future__ import annotations

import logging
import re
from contextlib import ExitStack
from functools import partial
from itertools import count
from threading import Event
from typing import TYPE_CHECKING

from edgepost.errors import InputError
from edgepost.mqtt import require_paho
from edgepost.mqtt.address import parse_filter
from edgepost.mqtt.identity import claimed_client_id
from edgepost.sources.base import Origin, Shot, Shots, Source, UnreadableFrameError
from edgepost.sources.pictures import decode_picture
from edgepost.timing import Stopwatch

if TYPE_CHECKING:
    from edgepost.mqtt.inbox import Delivery

_FAILURES_OF_THE_UNREACHABLE = 3
_log = logging.getLogger("edgepost")


class Topic(Source):
    """Each message is a picture file, acknowledged when its `origin.done` is called."""

    live = True

    def __init__(self, url: str) -> None:
        self.address = parse_filter(url)
        require_paho()
        from edgepost.mqtt.inbox import Inbox

        stem = "-".join(re.findall(r"\w+", self.address.topic))[:60]
        super().__init__(self.address.name, stem or "topic")
        self._inbox = Inbox(self.address, self._update_state)
        self._opened = ExitStack()
        if self.address.topic.startswith("/"):
            _log.warning(
                f"The topic of {self.name} begins with a slash. If the shell took "
                "$share out of it, write share=GROUP in place of $share/GROUP."
            )

    def shots(self, stop: Event) -> Shots:
        client_id = self._opened.enter_context(claimed_client_id(self.address))
        self._opened.callback(self._inbox.close)
        self._inbox.start(client_id)
        frames = count()
        while not stop.is_set():
            if delivery := self._inbox.take():
                yield self._decode(delivery, next(frames))

    def close(self) -> None:
        self._opened.close()

    def _decode(self, delivery: Delivery, frame: int) -> Shot | InputError:
        details = {"topic": delivery.topic, "id": delivery.id}
        done = partial(self._inbox.acknowledge, delivery)
        origin = Origin(self.name, frame, self, details, done)
        # Quoted, as a sender's text must not steer a terminal.
        label = f"Frame {delivery.id or frame!r} on {delivery.topic!r}"
        payload, delivery.payload = delivery.payload, b""
        if len(payload) < delivery.size:
            return UnreadableFrameError(
                f"{label} has {delivery.size} bytes, over the limit of 32 MiB. "
                "Send it smaller, or as JPEG.",
                origin,
            )
        clock = Stopwatch()
        try:
            picture = decode_picture(payload, label)
        except InputError as error:
            return UnreadableFrameError(str(error), origin)
        clock.lap("read")
        return Shot(origin, picture, clock.milliseconds)

    def _update_state(self) -> None:
        inbox = self._inbox
        self.dropped, self.reconnections = inbox.dropped, max(inbox.successes - 1, 0)
        if inbox.successes:
            self.unreachable = None
        elif inbox.failures >= _FAILURES_OF_THE_UNREACHABLE:
            self.unreachable = InputError(f"Cannot read {self.name}: {inbox.failure}")
