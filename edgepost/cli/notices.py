"""Shows the library's log and warnings as a command's notices."""

from __future__ import annotations

import logging
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

from edgepost.cli.options import in_command_line_terms
from edgepost.cli.stdout import tell


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


_NOTICES = _Notices()


@contextmanager
def showing_notices() -> Iterator[None]:
    logging.getLogger("edgepost").addHandler(_NOTICES)
    logging.getLogger("edgepost").setLevel(logging.INFO)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        yield


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"Warning: {in_command_line_terms(str(message))}")
