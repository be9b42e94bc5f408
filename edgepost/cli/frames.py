"""Works through a command's files."""

from __future__ import annotations

from typing import Iterable, Iterator, TypeVar

from edgepost.cli.stdout import tell
from edgepost.errors import InputError

Outcome = TypeVar("Outcome")


def each_readable(
    outcomes: Iterable[Outcome | InputError], count: int | None
) -> Iterator[Outcome]:
    """Reports unreadable files and goes on, but fails at the end if there were any.

    `count` is the number of files, or None where there are streams too.
    """
    failures = 0
    for outcome in outcomes:
        if not isinstance(outcome, InputError):
            yield outcome
        elif count == 1:
            raise outcome
        else:
            tell(f"Error: {outcome}")
            failures += 1
    if failures and count is None:
        raise InputError(f"{failures} source(s) or frame(s) could not be read.")
    if failures:
        raise InputError(f"{failures} of {count} files could not be read.")
