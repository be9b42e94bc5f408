"""Stock exports: a decoded box and every class's score, for each cell."""

from __future__ import annotations

from typing import Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import REST, Proposal, fitted
from edgepost.layout.families.traits import ANCHOR_FREE, ANCHORED
from edgepost.layout.heads import Heads


def recognise(heads: Heads, evidence: Evidence) -> Iterator[Proposal]:
    first, per_cell = heads.spec(heads.parts[0]), heads.rows_per_cell
    if None not in heads.strides or heads.counter is not None:
        return
    if not per_cell and (first.extent("p") or 0) < first.channels:
        return
    by_row = not (first.axes or "").endswith("p")
    anchored = per_cell > 1 and (by_row or bool(heads.input_size))
    unused = len(heads.specs) > len(heads.parts) + bool(heads.prototypes)
    oddness = 4 * (not per_cell) + 2 * unused

    roles = {"box": 4, "objectness": 1, "classes": REST}
    if by_row or anchored:
        families = ANCHORED if per_cell != 1 else ("yolox", "yolov6", *ANCHORED)
        base = Proposal(heads, families, "xywh", roles, oddness + 2 * (not anchored))
        for proposal in fitted(base, evidence):
            yield proposal.odder(2 * (proposal.task in ("pose", "obb")))
    if anchored and heads.input_size:
        return

    roles, oddness = {"box": 4, "classes": REST}, oddness + 2 * anchored
    yield from fitted(Proposal(heads, ANCHOR_FREE, "xywh", roles, oddness), evidence)
    # One-to-one heads decode to corners, as do some that need NMS.
    base = Proposal(heads, ANCHOR_FREE, "xyxy", roles, oddness, end2end=None)
    for proposal in fitted(base, evidence):
        if "angle" not in proposal.roles:
            yield proposal.odder(2 * (not proposal.has_own_tensor("box")))
