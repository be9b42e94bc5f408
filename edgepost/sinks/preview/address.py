"""Where the preview listens."""

from __future__ import annotations

import re
from ipaddress import ip_address
from typing import NamedTuple

from edgepost.errors import OptionError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8640

_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<name>[\w.-]*))(?::(?P<port>\d{1,5}))?", re.ASCII
)


class Address(NamedTuple):
    """A host without brackets, and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}"


def parse_address(text: str) -> Address:
    """Reads PORT, HOST:PORT or [IPV6]:PORT. An empty host means loopback."""
    if not text:
        return Address(DEFAULT_HOST, DEFAULT_PORT)
    parts = _HOST_AND_PORT.fullmatch(f":{text}" if text.isdigit() else text)
    if not parts or not parts["port"] or int(parts["port"]) > 65535:
        raise OptionError(
            f"--preview-at is {text!r}; expected PORT or HOST:PORT with a port up to "
            "65535, such as 8000, 0.0.0.0:8000 or [::1]:8000."
        )
    return Address(parts["ipv6"] or parts["name"] or DEFAULT_HOST, int(parts["port"]))


def host_in(header: str) -> str:
    """Returns the host of a Host header, or nothing if it is malformed."""
    parts = _HOST_AND_PORT.fullmatch(header)
    return (parts["ipv6"] or parts["name"]).lower() if parts else ""


def is_loopback(host: str) -> bool:
    """Looks up no name, as a web site can point its own at this machine."""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
