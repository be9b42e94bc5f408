"""The errors that a user can cause, and the findings behind some of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, NamedTuple, TypeVar

if TYPE_CHECKING:
    from edgepost.layout.model import Layout

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Finding(NamedTuple):
    """Something that is wrong with a model, or with how it is read.

    Attributes:
        code: Its name in docs/troubleshooting.md, such as "score-collapse".
        severity: "error" if the boxes would be wrong or absent; "warning" or "info".
        message: What was found.
        fix: What to do.
    """

    code: str
    severity: str
    message: str
    fix: str

    def __str__(self) -> str:
        return f"{self.message} {self.fix}"


class EdgepostError(Exception):
    """Says what was found, what was expected and what to do."""


class OptionError(EdgepostError):
    """An option has a value that cannot be used."""


class LayoutError(EdgepostError):
    """Tensors cannot be interpreted, or do not match their layout."""

    def about(self, file: object) -> LayoutError:
        """Returns the same error, with the name of a file in front."""
        return LayoutError(f"{file}: {self}")


class FindingError(LayoutError):
    """A finding that stops the work. `layout` is the reading that led to it."""

    def __init__(
        self, code: str, message: str, fix: str, layout: Layout | None = None
    ) -> None:
        super().__init__(code, message, fix)
        self.finding = Finding(code, "error", message, fix)
        self.layout = layout

    def __str__(self) -> str:
        return str(self.finding)

    def about(self, file: object) -> LayoutError:
        code, _, message, fix = self.finding
        return FindingError(code, f"{file}: {message}", fix, self.layout)


class InputError(EdgepostError):
    """A picture, a model or another file cannot be read or written."""


class BackendError(EdgepostError):
    """A backend or a runtime cannot work on this machine."""


class EdgepostWarning(UserWarning):
    """The run goes on, but slower than asked or without a part of its results."""


def attempt(process: Callable[[Item], Outcome], item: Item) -> Outcome | InputError:
    """Returns the error of an unreadable file, so that the others can go on."""
    try:
        return process(item)
    except InputError as error:
        return error
