"""Writes to standard output and error, beside progress bars and vendors' prints."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager, nullcontext
from typing import Any, ContextManager, Iterator, TextIO

import click

from edgepost.errors import InputError

_OUTPUT, _ERROR = 1, 2


def tell(message: str) -> None:
    """Prints a notice, warning or error on standard error."""
    from edgepost.addresses import without_secrets  # --help does without it

    with _clear_of_the_bar(sys.stderr):
        click.echo(without_secrets(message), err=True)


def emit(text: str, out: TextIO | None = None) -> None:
    """Writes to standard output at once, or says why that cannot be done."""
    stream = out or sys.stdout
    try:
        with _clear_of_the_bar(stream):
            click.echo(text, out, nl=False)
    except OSError as error:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())  # for what is left in its buffer
        is_closed = isinstance(error, BrokenPipeError)
        cause = "the program that read it has ended" if is_closed else error.strerror
        raise InputError(f"Cannot write to standard output: {cause}.") from None


def _clear_of_the_bar(out: TextIO) -> ContextManager[Any]:
    tqdm = sys.modules.get("tqdm")
    return tqdm.tqdm.external_write_mode() if tqdm and out.isatty() else nullcontext()


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Gives standard output to the block, and sends all else to standard error."""
    import ctypes

    redirected = sys.stdout is not sys.__stdout__
    if redirected or os.name != "posix":
        yield sys.stdout
        return
    sys.stdout.flush()
    with os.fdopen(os.dup(_OUTPUT), "w", encoding="utf-8") as reserved:
        os.dup2(_ERROR, _OUTPUT)
        try:
            yield reserved
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(reserved.fileno(), _OUTPUT)
