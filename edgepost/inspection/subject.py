"""What `inspect` knows of a file before it looks for a layout."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Sequence

from edgepost.errors import Finding, InputError
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.types import Array, Size


class Take(NamedTuple):
    """One frame's outputs; and its picture's place and file, where they are known."""

    specs: Sequence[TensorSpec]
    outputs: Sequence[Array]
    letterbox: Letterbox | None = None
    picture: Path | None = None

    @property
    def input_size(self) -> Size | None:
        return self.letterbox.input_size if self.letterbox else None


@dataclass
class Subject:
    """A model, or some of its outputs.

    Attributes:
        path: The file, or the first of several.
        kind: "model", "recording" or "dump".
        facts: What the file says of itself, in words.
        specs: Its outputs, as far as they can be seen.
        input_size: The input that gives their shapes, if known.
        sample: One frame, if there is one or the model runs here.
        carried: The layout that is stored with it.
        metadata: The model's.
        pictures: Those that the user gave.
        findings: Those that need no layout.
        examine: Returns those that the file shows, given its layout.
        takes: Further frames, made on demand; a model's need `examine` first.
    """

    path: Path
    kind: str
    facts: list[str] = field(default_factory=list)
    specs: Sequence[TensorSpec] = ()
    input_size: Size | None = None
    sample: Take | None = None
    carried: Layout | None = None
    metadata: Metadata = field(default_factory=Metadata)
    pictures: Sequence[Path] = ()
    findings: list[Finding] = field(default_factory=list)
    examine: Callable[[Layout], Iterable[Finding]] = lambda layout: ()
    takes: Iterable[Take | InputError] = ()
