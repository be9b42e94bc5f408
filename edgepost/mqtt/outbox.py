"""Publishes results at QoS 1, in order, through a bounded queue."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from threading import Event
from time import monotonic
from typing import Any, Callable

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgepost.errors import InputError
from edgepost.mqtt import settings
from edgepost.mqtt.address import Address
from edgepost.mqtt.connection import POLL_SECONDS, RESULT_MARK, Connection
from edgepost.mqtt.failures import GarbledError, LinkError, RefusalError
from edgepost.mqtt.link import Link

MAX_QUEUED_BYTES = 64 << 20
_MOST_IN_FLIGHT = 64
_HEADER_BYTES = 64  # at most, with the properties and without the topic


@dataclass(frozen=True, eq=False)
class Letter:
    """A result. A newer one may take the place of one that is `replaceable`."""

    payload: bytes
    replaceable: bool
    delivered: Callable[[], None]


class Outbox(Connection):
    """Sets `stop` on a fatal error, as a topic would send no frame to notice it by.

    Attributes:
        dropped: How many results were replaced.
        published: How many the broker has acknowledged.
    """

    def __init__(self, address: Address, stop: Event) -> None:
        super().__init__(address)
        self.dropped = self.published = 0
        self._stop = stop
        self._capacity = settings.number("QUEUE", 1000, 1_000_000)
        self._waiting: deque[Letter] = deque()
        self._in_flight: dict[int, Letter] = {}
        self._bytes = 0
        self._properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        self._properties.ContentType = "application/json"
        self._properties.UserProperty = RESULT_MARK

    def put(self, letter: Letter) -> None:
        """Queues a result. After `stop` the last few go in, even if it is full."""
        with self._changed:
            while self._is_full() and not (self.fatal or self._stop.is_set()):
                if not letter.replaceable:
                    self._changed.wait(POLL_SECONDS)
                elif not self._drop_oldest():
                    self._count_drop()
                    return
            self._waiting.append(letter)
            self._bytes += len(letter.payload)
        self._wake()

    def flush(self, patience: float) -> list[Letter]:
        """Waits until all is delivered, and returns what is not.

        It gives up `patience` seconds after the last delivery, or after `stop`.
        """
        deadline, published = monotonic() + patience, self.published
        with self._changed:
            while self._bytes and not self.fatal and monotonic() < deadline:
                self._changed.wait(POLL_SECONDS)
                if self.published > published and not self._stop.is_set():
                    deadline, published = monotonic() + patience, self.published
            return [*self._in_flight.values(), *self._waiting]

    def _is_full(self) -> bool:
        count = len(self._waiting) + len(self._in_flight)
        return count >= self._capacity or self._bytes >= MAX_QUEUED_BYTES

    def _drop_oldest(self) -> bool:
        oldest = next((old for old in self._waiting if old.replaceable), None)
        if oldest:
            self._waiting.remove(oldest)
            self._bytes -= len(oldest.payload)
            self._count_drop()
        return oldest is not None

    def _count_drop(self) -> None:
        self.dropped += 1
        self._say_once(
            f"The queue for {self.address.name} is full, so live video's oldest "
            "results are being dropped."
        )

    def _begin(self, link: Link) -> None:
        if getattr(link.limits, "MaximumQoS", 1) < 1:
            raise RefusalError("the broker allows only QoS 0. Allow QoS 1.")
        link.client.on_publish = self._on_publish
        self._succeed()

    def _send(self, link: Link) -> None:
        window = min(getattr(link.limits, "ReceiveMaximum", 0xFFFF), _MOST_IN_FLIGHT)
        topic = self.address.topic
        with self._changed:
            while self._waiting and len(self._in_flight) < window:
                payload = self._waiting[0].payload
                self._check_size(len(payload) + len(topic.encode()), link)
                sent = link.client.publish(topic, payload, 1, False, self._properties)
                self._in_flight[sent.mid] = self._waiting.popleft()

    def _check_size(self, size: int, link: Link) -> None:
        most = getattr(link.limits, "MaximumPacketSize", 0x0FFFFFFF)
        if size + _HEADER_BYTES > most:
            raise self._error(
                f"a result takes {size + _HEADER_BYTES} bytes, and the broker accepts "
                f"{most}. Raise its max_packet_size."
            )

    def _on_publish(
        self, _: Client, __: Any, packet: int, reason: ReasonCode, ___: Any
    ) -> None:
        if reason == "Quota exceeded":
            self._refusal = LinkError("the broker's quota is exceeded.")
        elif reason.is_failure:
            self._refusal = self._error(
                f"the broker refused a result ({reason}). Allow this user to write "
                "to that topic."
            )
        else:
            if reason == "No matching subscribers":
                self._say_once(
                    f"Nobody is subscribed to {self.address.name}, so the broker "
                    "discards the results."
                )
            self._in_flight[packet].delivered()
            with self._changed:
                self._bytes -= len(self._in_flight.pop(packet).payload)
                self.published += 1
                self._changed.notify_all()

    def _end(self, failure: LinkError) -> None:
        with self._changed:
            unconfirmed = list(self._in_flight.values())
            self._waiting.extendleft(reversed(unconfirmed))
            self._in_flight.clear()
        # Settings that have worked once are likelier to be right than the broker.
        if isinstance(failure, RefusalError) and not self.successes:
            raise self._error(str(failure))
        # Mosquitto says "packet too large" in a PUBACK, where MQTT has no such code.
        if isinstance(failure, GarbledError) and unconfirmed:
            raise self._error(
                f"the broker rejected a result of {len(unconfirmed[0].payload)} bytes. "
                "Raise its message_size_limit, or see its log."
            )

    def _give_up(self, error: Exception) -> None:
        super()._give_up(error)
        self._stop.set()

    def _error(self, why: str) -> InputError:
        return InputError(f"Cannot publish to {self.address.name}: {why}")
