"""Reads an MQTT URL: a broker, and a topic or a filter of topics."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from edgepost.addresses import with_escaped_login, without_secrets
from edgepost.errors import OptionError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
# Not urlsplit's path, as # is a wildcard here and no fragment.
_PARTS = re.compile(r"(\w+)://([^/]*)/?(.*)", re.S)
_SHARED = re.compile(r"(?:\$share/|share=)([^/]*)/?(.*)", re.S)
_NOT_TEXT = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_MAX_TOPIC_BYTES = 65535


@dataclass(frozen=True)
class Address:
    """Where to connect. `name` is the URL without its login."""

    name: str
    host: str
    port: int
    tls: bool
    topic: str
    group: str | None
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    @property
    def subscription(self) -> str:
        return f"$share/{self.group}/{self.topic}" if self.group else self.topic

    def receives(self, other: Address) -> bool:
        """Whether this filter takes what is published to `other`."""
        from paho.mqtt.client import topic_matches_sub

        same_broker = (self.host, self.port) == (other.host, other.port)
        return same_broker and topic_matches_sub(self.topic, other.topic)


def parse_filter(url: str) -> Address:
    """Reads a URL to subscribe to."""
    address = _parse(url)
    *levels, last = address.topic.split("/")
    named = [level for level in levels if level != "+"]
    named += [] if last in ("+", "#") else [last]
    if _has_wildcard("".join(named)):
        raise OptionError(
            f"{address.name} has a misplaced wildcard. Expected + as a whole level, "
            "and # as the whole last one, as in cameras/+/frames/#."
        )
    if address.group is not None and (
        not address.group or _has_wildcard(address.group)
    ):
        raise OptionError(
            f"{address.name} has no usable group. Expected a name without + or #, as "
            "in mqtt://host/share=boards/frames."
        )
    return address


def parse_topic(url: str) -> Address:
    """Reads a URL to publish to."""
    address = _parse(url)
    if address.group is not None or _has_wildcard(address.topic):
        raise OptionError(
            f"Cannot publish to {address.name}: wildcards and groups are for "
            "subscribing. Name one topic, as in mqtt://host/results."
        )
    return address


def _has_wildcard(text: str) -> bool:
    return "+" in text or "#" in text


def _parse(url: str) -> Address:
    def wrong(found: str) -> OptionError:
        return OptionError(
            f"{without_secrets(url)!r} {found}. Expected mqtt://HOST[:PORT]/TOPIC, or "
            "mqtts:// for TLS."
        )

    parts = _PARTS.fullmatch(with_escaped_login(url))
    if not parts or (scheme := parts[1].lower()) not in _PORTS:
        raise wrong("is not an MQTT address")
    _, authority, path = parts.groups()
    # A stray @ may end a login that was misread, which must not become a name.
    if "@" in path or "?" in path:
        raise wrong("has @ or ? in its topic, where they are written %40 and %3F")
    try:
        broker = urlsplit(f"//{authority}")
        host, port = broker.hostname or "", broker.port or _PORTS[scheme]
        host.encode("idna")
    except ValueError:
        raise wrong("has a host or port that cannot be one") from None
    if not host:
        raise wrong("has no host")

    group, topic = None, unquote(path, errors="surrogateescape")
    if _NOT_TEXT.search(topic) or len(topic.encode()) > _MAX_TOPIC_BYTES:
        raise wrong("has a topic that is not printable UTF-8 of at most 65,535 bytes")
    if shared := _SHARED.fullmatch(topic):
        group, topic = shared.groups()
    if not topic:
        raise wrong("has no topic")
    name = f"{scheme}://{authority.rpartition('@')[2]}/{path}"
    user, password = (
        text and unquote(text) for text in (broker.username, broker.password)
    )
    return Address(name, host, port, scheme == "mqtts", topic, group, user, password)
