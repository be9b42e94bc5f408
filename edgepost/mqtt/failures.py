"""Says why a connection failed, and what to do."""

from __future__ import annotations

import ssl

from paho.mqtt.reasoncodes import ReasonCode

from edgepost.mqtt.settings import PREFIX

_LOGIN = (
    f"Check {PREFIX}USERNAME and {PREFIX}PASSWORD, or the login in the URL, and the "
    "broker's access rules."
)
_REMEDIES = {
    "Bad user name or password": _LOGIN,
    "Not authorized": _LOGIN,
    "Banned": _LOGIN,
    "Unsupported protocol version": "Use a broker that speaks MQTT 5.",
    "Client identifier not valid": "Let the broker accept ids that begin edgepost-.",
}
_CLIENT_CERTIFICATE = (
    f"If the broker wants a client certificate, set {PREFIX}CERT and {PREFIX}KEY."
)


class LinkError(Exception):
    """Ends one connection. Another may do better."""


class RefusalError(LinkError):
    """Another connection will do no better, until somebody changes a setting."""


class GarbledError(LinkError):
    """The broker sent something that MQTT 5 does not allow."""

    def __init__(self) -> None:
        super().__init__("its answer is not valid MQTT 5. Check the host and port.")


def from_connack(reason: ReasonCode) -> LinkError:
    if remedy := _REMEDIES.get(str(reason)):
        return RefusalError(f"the broker refused the connection ({reason}). {remedy}")
    return LinkError(f"the broker refused the connection ({reason}). See its log.")


def from_socket(error: OSError, tls: bool) -> LinkError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return RefusalError(
            f"the broker's certificate is not trusted ({error.verify_message}). Set "
            f"{PREFIX}CA to the certificate that signed it, use a host name that it "
            "lists, and check this machine's clock."
        )
    if tls and isinstance(error, (ssl.SSLError, ConnectionResetError)):
        return from_silence(tls)
    return LinkError(
        f"{error.strerror or error}. Check that a broker listens at that host and port."
    )


def from_silence(tls: bool) -> LinkError:
    """For a connection that opened, and then ended or stayed without a CONNACK."""
    remedy = (
        f"{_CLIENT_CERTIFICATE} If that port has no TLS, write mqtt://."
        if tls
        else "If that port has TLS, write mqtts://."
    )
    return LinkError(f"the port is open, but no MQTT session came about. {remedy}")
