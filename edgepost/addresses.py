"""Addresses of streams as people type them, and without their secrets."""

from __future__ import annotations

import re
from urllib.parse import quote

# People do not escape passwords, so one runs to the last @. pathlib drops a slash.
_LOGIN = re.compile(r"(\b[a-z][a-z0-9+]+:/+)[^\s:/]*(?::(?:(?!://).)*)?@", re.I)
_LOGIN_WITHOUT_SCHEME = re.compile(r"""(?<![^\s'"(])[\w.-]+:[^\s/]\S*@(?=\w)""")
_SECRET = (
    r"(?:pass(?:w(?:or)?d|phrase)?|pas|pwd?|psw|token|secret|key|auth|sig(?:nature)?)=)"
    r"""("[^"]*"|'[^']*'|[^&\s]+?(?=:\s|[&\s]|$))"""
)
_PARAMETER = re.compile(rf"((?<=[?&\s])[\w-]{{,32}}{_SECRET}", re.I)
_OTHER_SECRET = re.compile(f"({_SECRET}", re.I)
_TYPED_LOGIN = re.compile(r"(\w+://)(?![^/@]*:\d+/)([^:/]*):(.*)@([^@]*)")


def without_secrets(text: str) -> str:
    """Leaves logins out of a text's URLs, and hides values such as `password=`."""
    text = _PARAMETER.sub(r"\1***", text)  # first, as its value may hold an @
    text = _LOGIN_WITHOUT_SCHEME.sub("", _LOGIN.sub(r"\1", text))
    return _OTHER_SECRET.sub(r"\1***", text)


def with_escaped_login(url: str) -> str:
    """Escapes the likes of # and @ in a user and password, and keeps %40 as it is."""
    parts = _TYPED_LOGIN.fullmatch(url)
    if not parts:
        return url
    scheme, user, password, rest = parts.groups()
    return f"{scheme}{_escaped(user)}:{_escaped(password)}@{rest}"


def _escaped(text: str) -> str:
    return quote(re.sub("%(?![0-9a-fA-F]{2})", "%25", text), safe="%")
