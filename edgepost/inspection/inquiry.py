"""Finds a subject's layout, and tests it on every frame that there is."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import chain
from typing import Iterable

from edgepost.errors import Finding, InputError, LayoutError
from edgepost.findings.anchors import AnchorTest
from edgepost.findings.confident import ConfidentCells
from edgepost.findings.ranges import miscounted_names, range_findings
from edgepost.findings.scout import Scout
from edgepost.findings.values import ValueTests
from edgepost.inspection.subject import Subject, Take
from edgepost.layout.choosing import finding_of
from edgepost.layout.hints import Hints, fitted_to
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.storage import layout_beside
from edgepost.letterbox import Letterbox
from edgepost.postprocessor import Postprocessor
from edgepost.sources.labels import label_file, read_labels
from edgepost.sources.pictures import read_picture
from edgepost.types import Array

_UNREAD = "unreadable"
_TRY_IMAGES = (
    "That frame is the bundled picture of a person, a cat and a cup. Give your own "
    "with --images; if they show nothing either, see docs/troubleshooting.md."
)
_SEVERITIES = ("error", "warning", "info")


@dataclass
class Inquiry:
    """The outcome.

    Attributes:
        subject: What was examined.
        hints: What the user said of it.
        layout: The reading in use, or else the one that an error arose from.
        reasons: What decided each conclusion, if the layout was inferred.
        findings: The worst first.
        anchors: For an anchored layout.
        frames: How many were seen.
        shown: The frame to plot: the first picture of the user's, if there is one.
    """

    subject: Subject
    hints: Hints
    layout: Layout | None = None
    reasons: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    anchors: AnchorTest | None = None
    frames: int = 0
    shown: Take | None = None

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    @property
    def best_layout(self) -> Layout | None:
        """The layout, with the anchors that the data has settled."""
        return self.anchors.best_layout() if self.anchors else self.layout


def inquire(subject: Subject, hints: Hints, conf: float) -> Inquiry:
    inquiry = Inquiry(subject, hints, findings=[*subject.findings])
    findings = inquiry.findings
    findings += _missing_scales(subject)
    if subject.specs and all(finding.code != "missing-scale" for finding in findings):
        _settle(inquiry, hints)
    if layout := inquiry.layout:
        findings += subject.examine(layout)
        findings += range_findings(layout, conf)
        findings += () if hints.names else miscounted_names(layout, subject.metadata)
        try:
            _test_on_frames(inquiry, layout, conf)
        except LayoutError as error:
            findings.append(finding_of(error))
    findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    worst = {finding.code: finding for finding in reversed(findings)}
    inquiry.findings = [f for f in findings if worst[f.code] is f or f.code == _UNREAD]
    return inquiry


def _missing_scales(subject: Subject) -> Iterable[Finding]:
    for spec in subject.specs:
        if spec.quantized and None in (spec.scale, spec.zero_point):
            is_dump = subject.kind == "dump"
            yield Finding(
                "missing-scale",
                "warning" if subject.kind == "model" else "error",
                f"{spec} has no scale and zero point here, so its values are unknown.",
                "Give those that the runtime reports as --scale and --zero-point."
                if is_dump
                else "Make a recording on the board with edgepost record.",
            )


def _settle(inquiry: Inquiry, hints: Hints) -> None:
    """If what was said is refuted, the tensors alone may still give a layout."""
    subject = inquiry.subject
    sample = subject.sample and subject.sample.outputs
    is_stated = bool(hints.layout or hints.stated.given() or subject.carried)
    for said, carried in [(hints, subject.carried), *[(Hints(), None)] * is_stated]:
        try:
            inquiry.layout = said.settle(
                subject.specs,
                subject.input_size,
                sample,
                carried,
                subject.metadata,
                inquiry.reasons,
            )
        except LayoutError as error:
            is_beside = carried and subject.kind == "model" and not hints.layout
            finding = finding_of(
                error.about(layout_beside(subject.path)) if is_beside else error
            )
            if finding.code == "ambiguous-layout" and not sample:
                fix = f"A run on the board may settle that. {finding.fix}"
                finding = finding._replace(severity="warning", fix=fix)
            if said is hints:
                inquiry.findings.append(finding)
            inquiry.layout = getattr(error, "layout", None)
        if inquiry.layout:
            inquiry.hints = said
            return


def _test_on_frames(inquiry: Inquiry, layout: Layout, conf: float) -> None:
    subject, values, confident = inquiry.subject, ValueTests(), ConfidentCells()
    inquiry.anchors = anchors = AnchorTest(layout) if layout.levels[0].anchors else None
    scout = Scout(Postprocessor)
    for take in chain(filter(None, [subject.sample]), subject.takes):
        try:
            if isinstance(take, InputError):
                raise take
            take = _placed(take, layout)
            own = fitted_to(layout, take.specs, take.input_size)
            plan, cells = confident(own, take.outputs, take.input_size, 0)
            values.add(plan, cells, take.outputs)
            inquiry.frames += 1
            if inquiry.frames <= 1 + (subject.kind == "model"):
                inquiry.shown, scout = take, Scout(Postprocessor)
            if not inquiry.failed and scout.best <= conf:
                scout.add(own, take.outputs, take.input_size)
            if anchors and take.letterbox and not values.nonsense:
                anchors.add(plan, cells, take.letterbox, _labels_of(inquiry, take))
        except InputError as error:
            _note_unreadable(inquiry, error)
    inquiry.findings += values.findings()
    if values.nonsense and (subject.kind == "dump" or not inquiry.reasons):
        # A description that someone typed is likelier at fault than the model.
        inquiry.findings.append(values.nonsense._replace(severity="error"))
    if nothing := scout.finding(Options(conf)):
        only_bundled = subject.kind == "model" and inquiry.frames == 1
        inquiry.findings.append(
            nothing._replace(severity="info", fix=_TRY_IMAGES)
            if only_bundled
            else nothing
        )
    if anchors and not values.nonsense:
        inquiry.findings += filter(None, [anchors.finding()])


def _placed(take: Take, layout: Layout) -> Take:
    """A dump does not say where its picture lay; `run` would have put it here."""
    if take.letterbox or not layout.input_size:
        return take
    size = read_picture(take.picture).shape[:2] if take.picture else layout.input_size
    box = Letterbox.fit(size, layout.input_size, padding=layout.feed.padding)
    return take._replace(letterbox=box)


def _labels_of(inquiry: Inquiry, take: Take) -> Array | None:
    path = take.picture and label_file(take.picture)
    try:
        return read_labels(path) if path else None
    except InputError as error:
        _note_unreadable(inquiry, error)
        return None


def _note_unreadable(inquiry: Inquiry, error: InputError) -> None:
    inquiry.findings.append(Finding(_UNREAD, "warning", str(error), "It was left out."))
