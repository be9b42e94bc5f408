"""What the steps of a conversion hand to each other."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from edgepost.convert.pictures import Pictures
from edgepost.convert.running import Outputs, run_onnx
from edgepost.layout.model import Layout


@dataclass(frozen=True)
class Draft:
    """An ONNX model that is being worked on.

    Attributes:
        origin: The user's file, for messages.
        model: The ModelProto, which the steps edit in place.
        layout: What its outputs mean.
        pictures: To calibrate and check it with.
        folder: For files that are not kept.
    """

    origin: Path
    model: Any
    layout: Layout
    pictures: Pictures
    folder: Path

    def save(self) -> Path:
        """Writes the model as it is now, over its last state."""
        path = self.folder / "model.onnx"
        onnx.save(self.model, str(path))
        return path

    def run(self) -> list[Outputs]:
        """Returns its outputs for the pictures to check with."""
        return [*run_onnx(self.save(), self.pictures.for_checking(), self.layout.feed)]


class Built(NamedTuple):
    """A finished file, what to call it, and its outputs as in `Draft.run`."""

    path: Path
    name: str
    outputs: list[Outputs]
