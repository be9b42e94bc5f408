"""Rows of a box, a score and a class: end-to-end models, NMS plugins, DeepStream."""

from __future__ import annotations

from typing import Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import Proposal, fitted
from edgepost.layout.families.traits import FAMILIES
from edgepost.layout.heads import Heads

_USUAL_TOP_K = 300


def recognise(heads: Heads, evidence: Evidence) -> Iterator[Proposal]:
    first = heads.spec(heads.parts[0])
    by_row = len(heads.parts) > 1 or not (first.axes or "").endswith("p")
    if None not in heads.strides or not by_row:
        return
    every_cell = bool(heads.rows_per_cell) and (first.extent("p") or 0) > _USUAL_TOP_K
    end2end = heads.counter is not None or not every_cell
    families = ("yolo26" if end2end else "yolov8", *FAMILIES)
    roles = {"box": 4, "classes": 1, "class_id": 1}
    for coding in ("xyxy", "xywh"):
        base = Proposal(heads, families, coding, roles, end2end=end2end)
        for proposal in fitted(base, evidence):
            rotated = "angle" in proposal.roles
            if coding == "xywh" or not rotated:
                odd_coding = end2end and coding == "xywh" and not rotated
                odd_task = not end2end and proposal.task != "detect"
                odd = odd_coding or odd_task or _names_deny(proposal)
                yield proposal.odder(2 * odd)


def _names_deny(proposal: Proposal) -> bool:
    """Scores and class numbers may be floats of one shape, and blank in the sample."""
    name = proposal.heads.spec(proposal.tensor_of("class_id")).name.lower()
    return proposal.has_own_tensor("class_id") and ("score" in name or "conf" in name)
