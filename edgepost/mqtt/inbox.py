"""Receives frames in a persistent session, and acknowledges each when told to."""

from __future__ import annotations

import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Callable

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edgepost.mqtt import settings
from edgepost.mqtt.address import Address
from edgepost.mqtt.connection import POLL_SECONDS, RESULT_MARK, Connection
from edgepost.mqtt.failures import LinkError, RefusalError
from edgepost.mqtt.link import Link

MAX_FRAME_BYTES = 32 << 20
_BRIEF_CONNECTIONS_OF_A_FIGHT = 3
_log = logging.getLogger("edgepost")


@dataclass(eq=False)
class Delivery:
    """A message. `packet` is 0 at QoS 0, and `payload` is empty if it was too large."""

    topic: str
    id: str | None
    packet: int
    size: int
    payload: bytes
    answered: bool = False


class Inbox(Connection):
    """Holds little more than a window of frames. `dropped` counts those of QoS 0."""

    def __init__(self, address: Address, on_change: Callable[[], None]) -> None:
        super().__init__(address)
        self.dropped = 0
        self._on_change = on_change
        self._window = settings.number("WINDOW", 16, 0xFFFF)
        self._session = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        self._session.ReceiveMaximum = self._window
        self._session.SessionExpiryInterval = settings.number(
            "SESSION_SECONDS", 3600, 0xFFFFFFFF
        )
        self._waiting: deque[Delivery] = deque()
        # Of this connection only: on another, a packet id may mean another frame.
        self._unacknowledged: deque[Delivery] = deque()

    def take(self) -> Delivery | None:
        """Returns the oldest frame, or None if none comes in a moment."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self.fatal, POLL_SECONDS)
            if self.fatal:
                raise self.fatal
            was_overfull = self._is_overfull()
            delivery = self._waiting.popleft() if self._waiting else None
        if was_overfull:
            self._wake()
        return delivery

    def acknowledge(self, delivery: Delivery) -> None:
        """May be called from any thread, in any order, and however late."""
        delivery.answered = True
        self._wake()

    def _begin(self, link: Link) -> None:
        if self.successes and not link.resumed:
            _log.warning(
                f"The broker of {self.address.name} has forgotten this worker, and any "
                "frames that waited for it. Turn its persistence on, and check "
                f"{settings.PREFIX}SESSION_SECONDS."
            )
        link.client.on_message = self._on_message
        link.client.on_subscribe = self._on_subscribe
        # Also in a resumed session, as Mosquitto does not store shared subscriptions.
        options = SubscribeOptions(
            qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND
        )
        link.client.subscribe(self.address.subscription, options=options)

    def _send(self, link: Link) -> None:
        # MQTT wants acknowledgements in the order of arrival.
        while self._unacknowledged and self._unacknowledged[0].answered:
            link.client.ack(self._unacknowledged.popleft().packet, 1)

    def _end(self, failure: LinkError) -> None:
        self._unacknowledged.clear()
        # Not every broker says "session taken over", but a fight looks like this.
        if self.brief == _BRIEF_CONNECTIONS_OF_A_FIGHT:
            _log.warning(
                f"The broker keeps dropping {self.client_id}. If another worker has "
                f"that id, give each its own {settings.PREFIX}WORKER."
            )
        self._on_change()

    def _is_overfull(self) -> bool:
        """Mosquitto 2.0.11 overruns Receive Maximum, more with each acknowledgement."""
        return len(self._waiting) > self._window

    def _on_subscribe(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any
    ) -> None:
        (reason,) = reasons
        if reason.is_failure:
            self._refusal = RefusalError(
                f"the broker refused the subscription ({reason}). Allow this user to "
                "subscribe to it."
            )
            return
        if reason.value == 0:
            self._say_once(
                f"The broker grants only QoS 0 for {self.address.name}, so frames may "
                "be lost. Allow QoS 1."
            )
        self._succeed()
        self._on_change()

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        self._succeed()  # a resumed session's backlog comes before the SUBACK
        size = len(message.payload)
        delivery = Delivery(
            message.topic,
            self._id_of(message),
            message.mid if message.qos else 0,
            size,
            bytes(message.payload) if size <= MAX_FRAME_BYTES else b"",
        )
        if delivery.packet:
            self._unacknowledged.append(delivery)
        if RESULT_MARK in _user_properties(message):
            delivery.answered = True
            self._say_once(
                f"{self.address.name} receives results as well as frames, and skips "
                "them. Publish results to a topic outside it."
            )
        else:
            with self._changed:
                self._make_room(delivery, message.dup)
                self._waiting.append(delivery)
                self._changed.notify_all()
        self._on_change()

    def _make_room(self, new: Delivery, is_repeat: bool) -> None:
        # Frames outlive their connection, in case the broker has lost them.
        if is_repeat:
            for old in list(self._waiting):
                if vars(old) == vars(new):
                    self._waiting.remove(old)
        if new.packet or len(self._waiting) < self._window:
            return
        # Nothing holds a sender back at QoS 0.
        if oldest := next((old for old in self._waiting if not old.packet), None):
            self._waiting.remove(oldest)
            self.dropped += 1
            self._say_once(
                f"{self.address.name} gets frames at QoS 0 faster than they are "
                "answered, and drops the oldest. To keep them all, send at QoS 1."
            )

    def _id_of(self, message: MQTTMessage) -> str | None:
        for key, value in _user_properties(message):
            if key == "id":
                return value
        if data := getattr(message.properties, "CorrelationData", b""):
            with suppress(UnicodeDecodeError):
                if (text := data.decode()).isprintable():
                    return text
            return data.hex()
        if self.address.topic.endswith(("+", "#")):
            return message.topic.rpartition("/")[2]
        return None


def _user_properties(message: MQTTMessage) -> list[tuple[str, str]]:
    return getattr(message.properties, "UserProperty", [])
