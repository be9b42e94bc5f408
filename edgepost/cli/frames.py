"""Works through a command's files."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence, TypeVar

import click

from edgepost.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def each_readable(
    items: Sequence[Item], process: Callable[[Item], Outcome]
) -> Iterator[Outcome]:
    """Reports unreadable files and goes on, but fails at the end if there were any."""
    failures = 0
    for item in items:
        try:
            outcome = process(item)
        except InputError as error:
            if len(items) == 1:
                raise
            click.echo(f"Error: {error}", err=True)
            failures += 1
        else:
            yield outcome
    if failures:
        raise InputError(f"{failures} of {len(items)} files could not be read.")
