"""Sends each frame's detections to an MQTT topic."""

from __future__ import annotations

import json
import logging
import secrets
from threading import Event
from typing import Any, Sequence

from edgepost.errors import InputError, OptionError
from edgepost.mqtt import require_paho
from edgepost.mqtt.address import parse_topic
from edgepost.sinks.base import Result
from edgepost.sinks.json import frame_data
from edgepost.sources.base import Origin, Source, UnreadableFrameError
from edgepost.sources.topic import Topic

FLUSH_SECONDS = 10.0
_log = logging.getLogger("edgepost")


class Publisher:
    """Calls each `origin.done` once the broker has the result.

    It connects at once. If the broker refuses it for good, it sets `stop`, and the
    next call raises the reason.
    """

    def __init__(self, url: str, sources: Sequence[Source], stop: Event) -> None:
        address = parse_topic(url)
        require_paho()
        from edgepost.mqtt.outbox import Outbox

        for source in sources:
            if isinstance(source, Topic) and source.address.receives(address):
                raise OptionError(
                    f"Results published to {address.name} would come back as frames "
                    f"of {source.name}. Publish to a topic outside that filter."
                )
        self._name, self._failed = address.name, False
        self._outbox = Outbox(address, stop)
        # Unconfirmed results wait here, so there is no session to find again.
        self._outbox.start(f"edgepost-{secrets.token_hex(7)}")

    @property
    def dropped(self) -> int:
        """How many results of live video gave way to newer ones."""
        return self._outbox.dropped

    def write(self, result: Result) -> None:
        self._publish(frame_data(result), result.origin)

    def write_failure(self, error: UnreadableFrameError) -> None:
        origin = error.origin
        about = {"source": origin.name, "frame": origin.frame, **origin.details}
        self._publish({**about, "error": str(error)}, origin)

    def close(self) -> None:
        outbox = self._outbox
        try:
            left = outbox.flush(FLUSH_SECONDS)
        finally:
            outbox.close()
        if outbox.fatal:
            self._raise_fatal_once()
            return
        if lost := outbox.dropped + sum(letter.replaceable for letter in left):
            _log.warning(f"Results of live video that missed {self._name}: {lost}.")
        if left and not (outbox.published and all(each.replaceable for each in left)):
            why = outbox.failure or "the broker does not answer. See its log."
            raise InputError(
                f"Cannot publish the last {len(left)} of the results to {self._name}: "
                f"{why}"
            )

    def _publish(self, data: dict[str, Any], origin: Origin) -> None:
        from edgepost.mqtt.outbox import Letter

        replaceable = bool(origin.stream and origin.stream.drops)
        self._outbox.put(Letter(json.dumps(data).encode(), replaceable, origin.done))
        self._raise_fatal_once()

    def _raise_fatal_once(self) -> None:
        if self._outbox.fatal and not self._failed:
            self._failed = True
            raise self._outbox.fatal
