"""What the steps of a conversion hand to each other."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Sequence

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
        outputs: Those of its last `run`, for the pictures to check with.
    """

    origin: Path
    model: Any
    layout: Layout
    pictures: Pictures
    folder: Path
    outputs: Sequence[Outputs] = ()

    def save(self) -> Path:
        """Writes the model as it is now, over its last state."""
        path = self.folder / "model.onnx"
        onnx.save(self.model, str(path))
        return path

    def run(self) -> Draft:
        """Returns it with the outputs that the model gives now."""
        pictures = self.pictures.for_checking()
        outputs = run_onnx(self.save(), pictures, self.layout.feed)
        return replace(self, outputs=[*outputs])


class Built(NamedTuple):
    """A finished file, what to call it, and its outputs as a Draft has them."""

    path: Path
    name: str
    outputs: Sequence[Outputs]
