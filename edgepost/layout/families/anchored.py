"""YOLOv5 and YOLOv7 heads: per level, a block of channels for each anchor."""

from __future__ import annotations

from typing import Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import REST, Proposal, fitted
from edgepost.layout.families.traits import ANCHORED
from edgepost.layout.heads import USUAL_ANCHOR_COUNT, Heads


def recognise(heads: Heads, evidence: Evidence) -> Iterator[Proposal]:
    levels = len(heads.strides)
    if None in heads.strides or any(len(set(part)) < levels for part in heads.parts):
        return
    given = evidence.anchors(levels)
    counts = tuple(map(len, given)) if given else (USUAL_ANCHOR_COUNT,) * levels
    if len(counts) == levels:
        roles = {"box": 4, "objectness": 1, "classes": REST}
        proposal = Proposal(heads, ANCHORED, "anchor", roles, anchor_counts=counts)
        yield from fitted(proposal, evidence)
