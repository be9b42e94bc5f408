"""Puts each conclusion about a layout beside the evidence for it."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from edgepost.findings.anchors import AnchorTest
from edgepost.inspection.inquiry import Inquiry
from edgepost.layout.anchors import anchors_text
from edgepost.layout.model import Layout
from edgepost.layout.names import default_names
from edgepost.layout.sample import Sample
from edgepost.layout.trial import Trial

_MISCOUNT = "class-count-mismatch"


class Conclusion(NamedTuple):
    """One entry of the report."""

    topic: str
    value: str
    evidence: str


def conclusions(inquiry: Inquiry, layout: Layout) -> Iterator[Conclusion]:
    """`layout` is the inquiry's."""
    subject, reasons = inquiry.subject, inquiry.reasons
    stored = "" if reasons else f"{_store(inquiry)} says so"
    trial = Trial.of(layout, Sample(subject.sample.outputs) if subject.sample else None)

    def decided(topic: str, value: str) -> Conclusion:
        return Conclusion(topic, value, reasons.get(topic) or stored or "its form")

    yield decided("family", layout.family)
    yield decided("reading", f"{layout.task}, with {layout.box_coding} boxes")
    if layout.levels[0].stride and layout.input_size:
        strides = ", ".join(str(level.stride) for level in layout.levels)
        grids = ", ".join("{}x{}".format(*grid) for grid in layout.geometry.grids)
        known = "" if subject.input_size else ", which is assumed"
        size = "{}x{}".format(*layout.input_size)
        yield Conclusion("strides", strides, f"grids {grids} of a {size} input{known}")
    yield Conclusion("boxes", _form(layout, "box"), _extremes(trial, "box"))
    yield Conclusion("scores", _form(layout, "classes"), _extremes(trial, "classes"))
    yield decided("nms", "left out" if layout.end2end else "applied")
    yield Conclusion("classes", *_classes(inquiry, layout, stored))
    if inquiry.anchors:
        yield from _anchors(inquiry, layout, inquiry.anchors, stored)
    feed = layout.feed
    yield Conclusion(
        "input",
        f"{feed.colour_order.upper()} from 0 to {feed.white}, padded {feed.padding}",
        stored or f"as usual for {layout.family}",
    )


def _store(inquiry: Inquiry) -> str:
    if inquiry.hints.layout:
        return str(inquiry.hints.layout)
    if inquiry.subject.kind == "recording":
        return "the recording's layout"
    return "the layout file beside it" if inquiry.subject.carried else "its own layout"


def _form(layout: Layout, role: str) -> str:
    if layout.levels[0].fields[role].activation == "sigmoid":
        return "logits, which get their sigmoid here"
    if role == "classes" or layout.levels[0].anchors:
        return "probabilities"
    return "raw values" if layout.levels[0].stride else "decoded in the graph"


def _extremes(trial: Trial, role: str) -> str:
    if seen := trial.seen(role):
        return "the values run from {:.4g} to {:.4g}".format(*seen)
    if capacity := trial.capacity(role):
        return "the codes can hold {:.4g} to {:.4g}".format(*capacity)
    return (
        "all values are 0"
        if trial.data
        else "by the graph's last operators, or as stated"
    )


def _classes(inquiry: Inquiry, layout: Layout, stored: str) -> tuple[str, str]:
    names = layout.names
    value = f"{len(names)}: {', '.join(names[:3])}{', ...' * (len(names) > 3)}"
    if inquiry.hints.names and all(f.code != _MISCOUNT for f in inquiry.findings):
        return value, f"{inquiry.hints.names} names them"
    if stored or names == inquiry.subject.metadata.names:
        return value, stored or "the metadata names them"
    is_coco = names == default_names(80)
    return value, "COCO's, as there are 80" if is_coco else "nothing names them"


def _anchors(
    inquiry: Inquiry, layout: Layout, test: AnchorTest, stored: str
) -> Iterator[Conclusion]:
    source = stored or "the metadata says so"
    if layout.anchors_assumed or inquiry.hints.stated.anchors:
        source = (
            f"assumed, as {layout.family}'s" if layout.anchors_assumed else "stated"
        )
    verdict = {"right": "confirm", "wrong": "contradict"}.get(test.verdict or "")
    tested = f"{inquiry.frames} frame(s) {verdict or 'do not settle'} them"
    anchors = anchors_text([level.anchors for level in layout.levels])
    yield Conclusion("anchors", anchors, f"{source}; {tested}")
    if not test.fit:
        return
    sides = [
        f"{side:.0f}" + (f"±{2 * error:.0%}" if np.isfinite(error) else "?")
        for side, error in zip(test.fit.fitted.ravel(), test.fit.errors.ravel())
    ]
    pairs = iter(map(" x ".join, zip(sides[::2], sides[1::2])))
    levels = (", ".join(next(pairs) for _ in lv.anchors) for lv in layout.levels)
    witnesses = " and ".join({factor.witnesses: None for factor in test.fit.factors})
    yield Conclusion(
        "fitted anchors",
        "\n".join(levels),
        f"least squares on {test.objects} objects, with two standard errors, or ? for "
        f"a guess; the common factors from {witnesses}",
    )
