"""How the user wants a model run."""

from __future__ import annotations

from dataclasses import dataclass

from edgepost import checks
from edgepost.board import Board
from edgepost.errors import OptionError
from edgepost.layout.model import Layout
from edgepost.types import Size

MAX_WORKERS = 32
MAX_BATCH = 256
PRECISIONS = ("fp16", "fp32", "int8")

_USEFUL_BATCH = 8  # larger ones gain little, and cost memory and delay


@dataclass(frozen=True)
class Settings:
    """The arguments of `Detector`, which documents them. None leaves a choice open."""

    board: Board
    runtime: str | None = None
    imgsz: int | Size | None = None
    workers: int | None = None
    batch: int | None = None
    device: int = 0
    zero_copy: bool = False
    precision: str | None = None
    dla: int | None = None
    layout: Layout | None = None
    streams: int = 1

    def __post_init__(self) -> None:
        for name, bounds in {
            "workers": (1, MAX_WORKERS),
            "batch": (1, MAX_BATCH),
            "streams": (1, None),
            "device": (0, None),
            "dla": (0, None),
        }.items():
            if getattr(self, name) is not None:
                checks.whole_number(name, getattr(self, name), *bounds)
        checks.choice("zero_copy", self.zero_copy, (False, True))
        if self.precision is not None:
            checks.choice("precision", self.precision, PRECISIONS)

    def batch_within(self, possible: range) -> int:
        """Returns the frames per run, for a model that takes these batch sizes."""
        if self.batch is not None and self.batch > possible[-1]:
            raise OptionError(
                f"batch is {self.batch}, but the model takes at most {possible[-1]} "
                "image(s) at once. Leave batch out, or export the model with that "
                "batch size."
            )
        shared = min(self.streams, _USEFUL_BATCH, possible[-1])
        return self.batch or max(possible.start, shared)
