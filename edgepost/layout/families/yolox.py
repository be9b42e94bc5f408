"""YOLOX heads: a centre offset and a log size per cell, with objectness."""

from __future__ import annotations

from typing import Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import REST, Proposal, fitted
from edgepost.layout.heads import Heads


def recognise(heads: Heads, evidence: Evidence) -> Iterator[Proposal]:
    # Its flat export has a row per cell.
    if None in heads.strides or (heads.spec(heads.parts[0]).axes or "").endswith("p"):
        return
    roles = {"box": 4, "objectness": 1, "classes": REST}
    for proposal in fitted(Proposal(heads, ("yolox",), "exponential", roles), evidence):
        if proposal.task == "detect" and len(heads.parts) != 2:
            yield proposal
