"""What is known beside the tensors: the user's word, and the model's metadata."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterable

from edgepost import checks
from edgepost.layout.codings import BOX_CODINGS
from edgepost.layout.families.traits import FAMILIES
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import TASKS, Anchors, anchor_pairs
from edgepost.types import Size

SCORES = ("classes", "objectness", "class_id")


@dataclass(frozen=True)
class Stated:
    """The arguments of `infer_layout` that settle a doubt; it documents them."""

    family: str | None = None
    anchors: Any = None
    task: str | None = None
    box_coding: str | None = None
    scores: str | None = None
    keypoint_shape: Size | None = None
    end2end: bool | None = None
    logits: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in {
            "family": tuple(FAMILIES),
            "task": TASKS,
            "box_coding": tuple(BOX_CODINGS),
            "scores": SCORES,
            "end2end": (False, True),
            "logits": (False, True),
        }.items():
            if getattr(self, name) is not None:
                checks.choice(name, getattr(self, name), choices)
        if self.keypoint_shape is not None:
            shape = checks.size("keypoint_shape", self.keypoint_shape)
            checks.choice("The values per keypoint", shape[1], (2, 3))
            object.__setattr__(self, "keypoint_shape", shape)
        if self.anchors is not None:
            levels = (
                self.anchors if isinstance(self.anchors, Iterable) else [self.anchors]
            )
            object.__setattr__(self, "anchors", tuple(map(anchor_pairs, levels)))

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Evidence:
    """`names` are the user's, and must fit. Metadata counts only where it fits.

    `reasons` takes what decided each conclusion; with `explains`, also what takes
    time to word.
    """

    stated: Stated
    names: tuple[str, ...] | None
    metadata: Metadata
    reasons: dict[str, str] = field(default_factory=dict)
    explains: bool = False

    @property
    def logits(self) -> bool | None:
        stated = self.stated.logits
        return self.metadata.logits if stated is None else stated

    def anchors(self, levels: int) -> tuple[Anchors, ...] | None:
        """Returns the user's anchors, or else the model's own."""
        own = self.metadata.anchors
        return self.stated.anchors or (own if len(own) == levels else None)
