"""The EDGEPOST_MQTT_* variables, which keep secrets off command lines."""

from __future__ import annotations

import logging
import os
import ssl

from edgepost.errors import OptionError
from edgepost.mqtt.address import Address

PREFIX = "EDGEPOST_MQTT_"
_log = logging.getLogger("edgepost")


def setting(name: str) -> str | None:
    return os.environ.get(PREFIX + name) or None


def number(name: str, default: int, most: int) -> int:
    text = setting(name) or str(default)
    if not (text.isdecimal() and 1 <= int(text) <= most):
        raise OptionError(
            f"{PREFIX}{name} is {text!r}. Set it to a whole number from 1 to {most}."
        )
    return int(text)


def login(address: Address) -> tuple[str | None, str | None]:
    """Returns the user and the password; the URL's go before the environment's."""
    username = address.username or setting("USERNAME")
    password = address.password or setting("PASSWORD")
    if password and not username:
        raise OptionError(
            f"There is a password for {address.name}, but no user. Set "
            f"{PREFIX}USERNAME."
        )
    return username, password


def tls_context(address: Address) -> ssl.SSLContext | None:
    """Returns a context that verifies the broker and its name, if the URL asks."""
    authority, certificate, key = map(setting, ("CA", "CERT", "KEY"))
    if not address.tls:
        if authority or certificate:
            _log.warning(f"{address.name} is not encrypted. For TLS, write mqtts://.")
        return None
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise OptionError(
            f"Cannot load {PREFIX}CA, {authority}: {error.strerror}. Expected a PEM "
            "file with the certificate that signed the broker's."
        ) from None
    if certificate or key:
        try:
            # Given no password at all, OpenSSL would ask for one at the terminal.
            context.load_cert_chain(certificate or "", key, lambda: "")
        except OSError as error:
            raise OptionError(
                f"Cannot load {PREFIX}CERT, {certificate or 'unset'}, with "
                f"{PREFIX}KEY, {key or 'unset'}: {error.strerror}. Expected PEM files "
                "of a certificate and its own key, without a passphrase."
            ) from None
    return context
