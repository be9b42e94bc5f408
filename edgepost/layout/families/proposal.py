"""A Proposal: roles laid end to end over the channels of some tensors."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import accumulate, permutations
from math import prod
from typing import Any, Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.heads import Heads, Part
from edgepost.layout.model import Field, Layout, Level, task_of
from edgepost.layout.names import default_names
from edgepost.types import Size

REST = 0  # as a count: the channels that the other roles leave

_COCO_KEYPOINTS = (17, 3)
_MOST_KEYPOINTS = 256
_MOST_POSE_CLASSES = 90


@dataclass(frozen=True)
class Proposal:
    """A reading of the tensors, which costs little until its Layout is built.

    Attributes:
        heads: The tensors, as cells.
        families: Those that export this; the first is the default.
        box_coding: Decoded boxes are proposed in pixels.
        roles: Channels per role and anchor, in order.
        oddness: 0 for what exporters usually write. It breaks ties, no more.
        anchor_counts: Per level, for the anchor coding.
        keypoint_shape: For a keypoints role.
        end2end: Whether NMS is left out; None if the shapes do not tell.
    """

    heads: Heads
    families: tuple[str, ...]
    box_coding: str
    roles: dict[str, int] = field(hash=False)
    oddness: int = 0
    anchor_counts: tuple[int, ...] = ()
    keypoint_shape: Size | None = None
    end2end: bool | None = False

    @property
    def class_count(self) -> int | None:
        """Rows that name their class do not show it."""
        return None if "class_id" in self.roles else self.roles["classes"]

    @property
    def task(self) -> str:
        return task_of(self.roles)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `infer_layout` that would pick this reading."""
        scores = {"objectness", "class_id"} & self.roles.keys()
        return {
            "box_coding": self.box_coding,
            "scores": scores.pop() if scores else "classes",
            "task": self.task,
            "keypoint_shape": self.keypoint_shape,
        }

    def odder(self, by: int) -> Proposal:
        return replace(self, oddness=self.oddness + by)

    def width(self, part: Part) -> int:
        """Returns the channels per anchor that all levels agree on, or 0."""
        widths = set()
        for index, anchors in zip(part, self.anchor_counts or [1] * len(part)):
            spec = self.heads.specs[index]
            if spec.extent("a") not in (None, anchors):
                return 0
            widths.add(spec.channels / (1 if spec.extent("a") else anchors))
        width = widths.pop()
        return int(width) if width.is_integer() and not widths else 0

    def tensor_of(self, role: str) -> Part:
        return self._places()[role][0]

    def has_own_tensor(self, role: str) -> bool:
        return self.width(self.tensor_of(role)) == self.roles[role]

    def layout(self) -> Layout:
        """Builds it, with stand-ins for what only data or the user can tell."""
        heads, levels = self.heads, []
        for level, stride in enumerate(heads.strides):
            anchors = self.anchor_counts[level] if self.anchor_counts else 0
            fields: dict[str, Any] = {}
            for role, (part, channel) in self._places().items():
                stacked = anchors and not heads.specs[part[level]].extent("a")
                step = self.width(part) if stacked else 0
                fields[role] = Field(part[level], channel, self.roles[role], step)
            if heads.counter is not None:
                fields["row_count"] = Field(heads.counter, 0, 1)
            levels.append(Level(stride, anchors=((1, 1),) * anchors, **fields))
        return Layout(
            self.families[0],
            heads.specs,
            heads.input_size,
            tuple(levels),
            default_names(self.class_count),
            self.box_coding,
            end2end=bool(self.end2end),
            prototypes=heads.prototypes,
            keypoint_shape=self.keypoint_shape,
            keypoint_coding=self.keypoint_shape and "pixels",
            angle_coding="radians" if "angle" in self.roles else None,
        )

    def _places(self) -> dict[str, tuple[Part, int]]:
        parts, channel, places = list(self.heads.parts), 0, {}
        for role, count in self.roles.items():
            places[role] = parts[0], channel
            channel += count
            if channel == self.width(parts[0]):
                parts, channel = parts[1:], 0
        return places


def fitted(proposal: Proposal, evidence: Evidence) -> Iterator[Proposal]:
    """Yields each task and order of tensors with which the roles fill the channels."""
    widths = {part: proposal.width(part) for part in proposal.heads.parts}
    if not all(widths.values()):
        return
    total = sum(widths.values())
    for extras, shape, oddness in _extras(proposal, [*widths.values()], evidence):
        roles = {**proposal.roles, **extras}
        rest = total - sum(roles.values())
        if (rest <= 0) if REST in roles.values() else rest:
            continue
        roles = {role: count or rest for role, count in roles.items()}
        ends = set(accumulate(roles.values()))
        for parts in permutations(widths):
            if ends.issuperset(accumulate(map(widths.__getitem__, parts))):
                yield replace(
                    proposal,
                    heads=replace(proposal.heads, parts=parts),
                    roles=roles,
                    keypoint_shape=shape,
                    oddness=proposal.oddness
                    + oddness
                    + (parts != proposal.heads.parts)
                    + bool(shape and roles["classes"] > 1),
                )


def _extras(
    proposal: Proposal, widths: list[int], evidence: Evidence
) -> Iterator[tuple[dict[str, int], Size | None, int]]:
    """Yields what may follow the scores, its keypoint shape, and its oddness."""
    heads = proposal.heads
    if heads.prototypes:
        yield {"coefficients": heads.specs[heads.prototypes.tensor].channels}, None, 0
        return
    yield {}, None, 0
    if proposal.anchor_counts:
        return
    decoded = heads.strides == (None,)
    flat_widths = [w for w, part in zip(widths, heads.parts) if len(set(part)) == 1]
    usual = len(widths) == 1 if decoded else 1 in flat_widths
    yield {"angle": 1}, None, 0 if usual else 2
    told = evidence.stated.keypoint_shape, evidence.metadata.keypoint_shape
    shapes = dict.fromkeys(filter(None, [*told, _COCO_KEYPOINTS]), 0)
    for values in (3, 2):
        # In pixels, keypoints stand out from scores wherever they begin.
        for count in range(1, min(max(widths) // values, _MOST_KEYPOINTS) + 1):
            if len(widths) > 1 and count * values in widths:
                shapes.setdefault((count, values), 1)
            elif decoded and count * values > max(widths) - _MOST_POSE_CLASSES:
                shapes.setdefault((count, values), 2)
    for shape, oddness in shapes.items():
        yield {"keypoints": prod(shape)}, shape, oddness
