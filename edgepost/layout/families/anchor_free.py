"""YOLOv8 to YOLO26 heads: distances to a box's sides, plain or as DFL bins."""

from __future__ import annotations

from typing import Iterator

from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import REST, Proposal, fitted
from edgepost.layout.families.traits import ANCHOR_FREE
from edgepost.layout.heads import Heads

_USUAL_BINS = (1, 16)
_MOST_FUSED_BINS = 32


def recognise(heads: Heads, evidence: Evidence) -> Iterator[Proposal]:
    if None in heads.strides:
        return
    widths = [heads.spec(part).channels for part in heads.parts]
    all_flat = all(len(set(part)) == 1 for part in heads.parts)
    # Flat distances are rare, and only an 8-bit range tells them from decoded boxes.
    like_decoded = all_flat and not heads.spec(heads.parts[0]).quantized
    # No family's own exporter writes raw heads in the shape of its stock tensor.
    like_stock = len(widths) == 1 and heads.spec(heads.parts[0]).axes == "ncp"
    unlike_family = all_flat and like_stock and evidence.stated.family is not None
    for bins in sorted(
        {*range(1, _MOST_FUSED_BINS + 1), *(w // 4 or 1 for w in widths)}
    ):
        coding = "distribution" if bins > 1 else "distances"
        odd = bins not in _USUAL_BINS or unlike_family or (bins == 1 and like_decoded)
        for more in ({}, {"score_sum": 1}) if len(widths) > 2 else ({},):
            roles = {"box": 4 * bins, "classes": REST, **more}
            base = Proposal(heads, ANCHOR_FREE, coding, roles, 2 * odd, end2end=None)
            for proposal in fitted(base, evidence):
                if not more or _sum_is_per_level(proposal):
                    yield proposal


def _sum_is_per_level(proposal: Proposal) -> bool:
    part = proposal.tensor_of("score_sum")
    return proposal.has_own_tensor("score_sum") and len(set(part)) == len(part)
