"""Findings that need no picture: what a layout's tensors can and cannot hold."""

from __future__ import annotations

from typing import Iterable, Iterator

from edgepost.errors import Finding
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.plan import LevelPlan, Plan, compile_plan
from edgepost.layout.precision import CUT_AND_QUANTIZE, lost_confidences, too_coarse

LOW_CEILING = 0.9
COARSE_PIXELS = 2
COARSE_RAW_STEP = 0.25

RECALIBRATE = (
    "Calibrate again with more pictures, in which objects of every size are plain to "
    "see"
)


def range_findings(layout: Layout, conf: float) -> Iterator[Finding]:
    plan = compile_plan(layout, Options(), layout.geometry)
    yield from lost_confidences(layout)
    yield from _score_ceiling(plan, conf)
    yield from _coarse_boxes(plan)
    yield from _score_sum(plan)


def miscounted_names(layout: Layout, metadata: Metadata) -> Iterator[Finding]:
    """Finds metadata whose names were passed over."""
    if metadata.names and len(metadata.names) != len(layout.names):
        yield Finding(
            "class-count-mismatch",
            "warning",
            f"The model's metadata names {len(metadata.names)} class(es), but its "
            f"outputs hold {len(layout.names)}, so those names are not used.",
            "Give the names that it was trained with as names=.",
        )


def _score_ceiling(plan: Plan, conf: float) -> Iterator[Finding]:
    def message(levels: Iterable[LevelPlan]) -> str:
        ceilings = (
            f"{lv.ceiling:.3g}" + f" at stride {lv.stride}" * bool(lv.stride)
            for lv in levels
        )
        return f"The calibrated range keeps scores at or below {', '.join(ceilings)}"

    capped = [level for level in plan.levels if level.ceiling < LOW_CEILING]
    if not capped or too_coarse(plan.layout, plan.layout.levels[0].classes):
        return
    fix = f"{RECALIBRATE}, or keep the scores in float16."
    if conf == 1 or max(level.ceiling for level in plan.levels) > conf:
        yield Finding("score-ceiling", "warning", f"{message(capped)}.", fix)
    else:
        hopeless = f"{message(plan.levels)}, so nothing can score above conf={conf:g}."
        yield Finding("score-ceiling", "error", hopeless, f"{fix} Or lower conf=.")


def _coarse_boxes(plan: Plan) -> Iterator[Finding]:
    boxes = [reading.spec for reading in plan.readings("box") if reading.spec.quantized]
    # A side is a mean over many bins, whose rounding evens out.
    if not boxes or plan.coding.curve == "mean":
        return
    spec = max(boxes, key=lambda spec: spec.scale or 0)
    step = spec.scale or 0
    if plan.coding.decoded:
        step *= float(plan.levels[0].box_factors.max())
        if step > COARSE_PIXELS:
            message = f"The boxes in {spec} move in steps of {step:.1f} input pixels."
            yield Finding("coarse-boxes", "warning", message, CUT_AND_QUANTIZE)
    elif step > COARSE_RAW_STEP:
        yield Finding(
            "coarse-boxes",
            "warning",
            f"The raw boxes in {spec} have the scale {step:.3g}; one step then moves "
            "a side by about that share of a cell, or of the box.",
            "Give the boxes a tensor of their own, or put the scores' sigmoid into "
            "the graph, as edgepost convert does.",
        )


def _score_sum(plan: Plan) -> Iterator[Finding]:
    for level, sums in zip(plan.levels, plan.readings("score_sum")):
        classes = level.readings["classes"]
        step = classes.spec.scale or 0
        if sums.table is not None and sums.highest < classes.highest - 2 * step:
            yield unsafe_sum(
                f"The score sum {sums.spec} cannot exceed {sums.highest:.3g}, while a "
                f"class can reach {classes.highest:.3g}."
            )
            return


def unsafe_sum(message: str) -> Finding:
    return Finding(
        "score-sum-unsafe",
        "info",
        message,
        "edgepost never reads it. In other code, do not filter cells by it.",
    )
