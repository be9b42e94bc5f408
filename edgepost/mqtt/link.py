"""One network connection to a broker, driven by a single thread."""

from __future__ import annotations

import os
import select
import socket
from contextlib import suppress
from time import monotonic
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgepost.mqtt import failures
from edgepost.mqtt.address import Address

_KEEPALIVE_SECONDS = 30
_CONNACK_SECONDS = 10
_PARTING_SECONDS = 2
_BACKLOG_SECONDS = 5


class Link:
    """Has a paho client of its own, so that no packet id outlives its connection.

    Attributes:
        limits: The properties of the broker's CONNACK.
        resumed: Whether the broker still had the client's session.
    """

    def __init__(self, client_id: str, address: Address, bell: socket.socket) -> None:
        self.client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.client.max_inflight_messages = 0  # the owner keeps count
        self.client.on_connect = self._on_connect
        self.client.on_disconnect = self._on_disconnect
        self.limits: Properties | None = None
        self.resumed = False
        self._address, self._bell = address, bell
        self._failure: failures.LinkError | None = None
        self._held_at = -float("inf")

    def open(self, session: Properties | None) -> None:
        """Connects, and with `session` resumes what the broker kept for this id."""
        address = self._address
        try:
            self.client.connect(
                address.host,
                address.port,
                _KEEPALIVE_SECONDS,
                clean_start=session is None,
                properties=session,
            )
            if connected := self._socket():
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as error:
            raise failures.from_socket(error, address.tls) from None
        deadline = monotonic() + _CONNACK_SECONDS
        while self.limits is None:
            if monotonic() > deadline:
                raise failures.from_silence(address.tls)
            self.exchange()

    def exchange(self, hold: bool = False) -> None:
        """Waits up to a second for the network or the bell, then reads and writes.

        With `hold` it reads nothing, so that TCP holds the broker back.
        """
        if connected := self._socket():
            unread = not hold and getattr(connected, "pending", int)()  # inside TLS
            readable, writable, _ = select.select(
                [self._bell] if hold else [self._bell, connected],
                [connected] if self.client.want_write() else [],
                [],
                0 if unread else 1,
            )
            if self._bell in readable:
                self._bell.recv(4096)
            if unread or connected in readable:
                self._read()
            if writable:
                self.client.loop_write()
            if hold:
                self._held_at = monotonic()
            # A ping's answer would come behind the backlog, and so seem lost.
            if monotonic() - self._held_at > _BACKLOG_SECONDS:
                self.client.loop_misc()
        if self._failure or not self._socket():
            raise self._failure or failures.LinkError("the connection broke.")

    def part(self) -> None:
        """Says goodbye, and waits for the broker to hang up.

        To close with data unread is a reset, which can cost the last PUBACKs.
        """
        if not (connected := self._socket()):
            return
        with suppress(OSError), socket.socket(fileno=os.dup(connected.fileno())) as raw:
            self.client.disconnect()
            deadline = monotonic() + _PARTING_SECONDS
            while (left := deadline - monotonic()) > 0:
                if select.select([raw], [], [], left)[0] and not raw.recv(1 << 20):
                    break

    def close(self) -> None:
        if connected := self._socket():
            connected.close()

    def _socket(self) -> Any:
        return self.client.socket()

    def _read(self) -> None:
        try:
            garbled = self.client.loop_read() == MQTTErrorCode.MQTT_ERR_PROTOCOL
        except (ValueError, LookupError):  # paho 2.1, on a reason that it does not know
            garbled = True
        # paho also calls a refusing CONNACK a protocol error.
        if garbled and not (self._failure and self.limits is None):
            raise failures.GarbledError

    def _on_connect(
        self, _: Client, __: Any, flags: Any, reason: ReasonCode, limits: Any
    ) -> None:
        if reason.is_failure:
            self._failure = failures.from_connack(reason)
        else:
            self.limits, self.resumed = limits, flags.session_present

    def _on_disconnect(
        self, _: Client, __: Any, flags: Any, reason: ReasonCode, ___: Any
    ) -> None:
        if self.limits is None:
            self._failure = self._failure or failures.from_silence(self._address.tls)
        elif flags.is_disconnect_packet_from_server and reason.is_failure:
            self._failure = failures.LinkError(f"the broker hung up ({reason}).")
