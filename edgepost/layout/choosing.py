"""Picks one of the proposed readings, or says what would."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby
from typing import Sequence

from edgepost.errors import Finding, FindingError, LayoutError
from edgepost.layout.activation import UndecidedError, with_activations
from edgepost.layout.evidence import Evidence
from edgepost.layout.families.proposal import Proposal
from edgepost.layout.model import Layout
from edgepost.layout.plausibility import SLIGHT_DOUBT, contradictions, doubts
from edgepost.layout.precision import check_scores
from edgepost.layout.sample import Sample
from edgepost.layout.tensors import describe
from edgepost.layout.trial import Trial

UNKNOWN = "unknown-layout"

_CHECK_SPECS = "Check each tensor's scale, zero point and axes."
_COCO_CLASSES = 80
_FAR_FETCHED = 4
_MOST_LISTED = 4
_BUT_THEN = ", but then "


@dataclass(frozen=True, eq=False)
class Verdict:
    """A reading that nothing rules out. `outcome` may be what it still lacks."""

    proposal: Proposal
    outcome: Layout | UndecidedError
    doubts: tuple[str, ...] = ()

    @property
    def cost(self) -> float:
        """A reading that is odd in several ways must not win on one doubt."""
        doubts = sum(0.5 if doubt == SLIGHT_DOUBT else 1 for doubt in self.doubts)
        return doubts + (self.proposal.oddness >= _FAR_FETCHED)


def choose(
    proposals: Sequence[Proposal], sample: Sample | None, evidence: Evidence
) -> tuple[Proposal, Layout]:
    """Ranks by the data, then by names and metadata, then by what is usual."""
    best: list[Verdict] = []
    # An error that is kept holds its callers' frames in a cycle, and with them a model.
    refusals: list[Finding] = []
    ranked = sorted(proposals, key=lambda proposal: _rank(proposal, evidence))
    for _, equals in groupby(ranked, lambda proposal: _rank(proposal, evidence)):
        verdicts = []
        for proposal in sorted(equals, key=lambda p: p.class_count != _COCO_CLASSES):
            try:
                verdicts.append(_judge(proposal, sample, evidence))
            except LayoutError as refusal:
                refusals.append(finding_of(refusal))
        least = min((verdict.cost for verdict in verdicts), default=0)
        if verdicts and (not best or least < best[0].cost):
            best = [verdict for verdict in verdicts if verdict.cost == least]
        if best and not best[0].cost:
            break
    if not best:
        raise FindingError(refusals[0].code, refusals[0].message, refusals[0].fix)
    chosen, *rivals = best
    rivals = [rival for rival in rivals if not _gives_way(rival, chosen)]
    grave = [doubt for doubt in chosen.doubts if doubt != SLIGHT_DOUBT]
    if grave and not _has_witness(chosen.proposal, evidence):
        raise _refusal(chosen, grave[0])
    if isinstance(chosen.outcome, Layout):
        check_scores(chosen.outcome, sample)
    if rivals:
        raise _ambiguity([chosen, *rivals], sample)
    if chosen.proposal.heads.size_is_guessed:
        raise UndecidedError.of(
            f"{describe(chosen.proposal.heads.specs)} holds "
            f"{_wording(chosen.proposal)}, whose grids its shape cannot show.",
            "Pass input_size=(height, width).",
        )
    if isinstance(chosen.outcome, UndecidedError):
        raise chosen.outcome
    if evidence.explains:
        evidence.reasons["reading"] = _reason(chosen, ranked, sample, evidence)
    return chosen.proposal, chosen.outcome


def _reason(
    chosen: Verdict, ranked: list[Proposal], sample: Sample | None, evidence: Evidence
) -> str:
    """Says why the closest rival lost."""
    ours = chosen.proposal
    rivals = [other for other in ranked if _wording(other) != _wording(ours)]
    if not rivals:
        return f"{_wording(ours)}: no other reading fits the shapes and options"
    try:
        doubts = _judge(rivals[0], sample, evidence).doubts
        cause = f"then {doubts[0]}" if doubts else "exporters rarely write that"
    except LayoutError as refusal:
        cause = "then " + finding_of(refusal).message.split(_BUT_THEN)[-1].rstrip(".")
    if _rank(rivals[0], evidence)[:2] > _rank(ours, evidence)[:2]:
        cause = "that does not suit the names or the metadata"
    return (
        f"{_wording(ours)}. Of {len({*map(_wording, rivals)})} other reading(s) the "
        f"closest is {_wording(rivals[0])}, but {cause}"
    )


def finding_of(error: LayoutError) -> Finding:
    """An error with no code of its own ends in what to do, if it says that."""
    if isinstance(error, FindingError):
        return error.finding
    message, _, fix = str(error).partition(". ")
    return Finding(UNKNOWN, "error", f"{message.rstrip('.')}.", fix or _CHECK_SPECS)


def _rank(proposal: Proposal, evidence: Evidence) -> tuple[int, ...]:
    metadata = evidence.metadata
    told = {"task": metadata.task, "keypoint_shape": metadata.keypoint_shape}
    return (
        _miscounts(proposal, evidence.names),
        _miscounts(proposal, metadata.names)
        + sum(value not in (None, proposal.options[k]) for k, value in told.items()),
        proposal.oddness,
    )


def _miscounts(proposal: Proposal, names: tuple[str, ...] | None) -> bool:
    return bool(names) and proposal.class_count not in (None, len(names or ()))


def _judge(proposal: Proposal, sample: Sample | None, evidence: Evidence) -> Verdict:
    outcome: Layout | UndecidedError
    trial = Trial.of(proposal.layout(), sample)
    try:
        outcome = with_activations(trial, evidence.logits)
        trial = Trial(outcome, trial.data)
    except UndecidedError as error:
        outcome = UndecidedError(*error.args)  # without the traceback
    except LayoutError as error:
        code, _, message, fix = finding_of(error)
        if code != UNKNOWN and evidence.stated.logits is not None:
            raise FindingError(code, message, fix) from None
        raise FindingError(code, _misfit(proposal, message), fix) from None
    for contradiction in contradictions(trial):
        raise FindingError(UNKNOWN, _misfit(proposal, contradiction), _CHECK_SPECS)
    return Verdict(proposal, outcome, tuple(doubts(trial)))


def _gives_way(rival: Verdict, chosen: Verdict) -> bool:
    """COCO's 80 classes beat more classes, and any number beside the same boxes."""
    ours, theirs = chosen.proposal, rival.proposal
    if ours.roles == theirs.roles and _arguments(chosen, [rival]) == "":
        # One class and its score sum are the same values.
        return _long_axes(ours) == _long_axes(theirs)
    return ours.class_count == _COCO_CLASSES != theirs.class_count and (
        ours.box_coding == theirs.box_coding
        or (theirs.class_count or 0) > _COCO_CLASSES
    )


def _long_axes(proposal: Proposal) -> list[list[str]]:
    """What an axis of length 1 is called makes no difference."""
    return [
        [axis for axis, length in zip(spec.axes or "", spec.shape) if length > 1]
        for spec in proposal.heads.specs
    ]


def _has_witness(proposal: Proposal, evidence: Evidence) -> bool:
    """Tells whether more than a channel count speaks for a reading."""
    counts = _COCO_CLASSES, len(evidence.names or ()), len(evidence.metadata.names)
    return (
        bool(evidence.stated.given().keys() - {"logits", "end2end"})
        or proposal.class_count in (None, *counts)
        or proposal.has_own_tensor("classes")
    )


def _refusal(verdict: Verdict, doubt: str) -> LayoutError:
    heads = verdict.proposal.heads
    remedy = "Check the input size"
    if None not in heads.strides and len(heads.parts) == 1:
        remedy = "Heads with other than 3 anchors per level need anchors="
    return FindingError(
        UNKNOWN,
        _misfit(verdict.proposal, doubt),
        f"{remedy}. If that reading is right all the same, pass "
        f"{_arguments(verdict, [])}.",
    )


def _ambiguity(verdicts: list[Verdict], sample: Sample | None) -> LayoutError:
    listed = []
    for verdict in verdicts[:_MOST_LISTED]:
        option = _arguments(verdict, verdicts) or _other_way(verdict, verdicts)
        listed.append(f"{_wording(verdict.proposal)} ({option})")
    more = ", or in other ways" if verdicts[_MOST_LISTED:] else ""
    remedy = "Pass" if sample else "Pass the outputs for any picture as sample=, or"
    return UndecidedError.of(
        f"{describe(verdicts[0].proposal.heads.specs)} can be read as "
        f"{' or as '.join(listed)}{more}.",
        f"{remedy} the option in brackets.",
    )


def _arguments(verdict: Verdict, others: Sequence[Verdict]) -> str:
    """Returns the options that tell a reading from the others, or else all of note."""
    options = verdict.proposal.options
    differing = {
        name: None
        for other in others
        for name in [
            name
            for name, value in options.items()
            if value and other.proposal.options[name] != value
        ][:1]
    }
    return ", ".join(
        f"{name}={options[name]!r}"
        for name in (differing if others else ["box_coding"])
    )


def _other_way(verdict: Verdict, others: Sequence[Verdict]) -> str:
    heads = verdict.proposal.heads
    if any(other.proposal.heads.specs != heads.specs for other in others):
        return f"axes={heads.spec(heads.parts[0]).axes!r} in the specs"
    return f"names for {verdict.proposal.class_count} classes"


def _misfit(proposal: Proposal, cause: str) -> str:
    cause = cause[0].lower() + cause[1:].rstrip(".")
    return (
        f"No known layout fits the values of {describe(proposal.heads.specs)}. The "
        f"nearest is {_wording(proposal)}{_BUT_THEN}{cause}."
    )


def _wording(proposal: Proposal) -> str:
    words = {
        "box": f"{proposal.box_coding} box",
        "classes": "score" if proposal.class_count is None else "class",
        "coefficients": "mask",
        "keypoints": "keypoint",
    }
    channels = " + ".join(
        f"{count} {words.get(role, role.replace('_', ' '))}"
        for role, count in proposal.roles.items()
    )
    anchors = proposal.anchor_counts
    return (
        f"{anchors[0]} x ({channels}) channels" if anchors else f"{channels} channels"
    )
