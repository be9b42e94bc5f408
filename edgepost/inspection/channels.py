"""A map of which channels hold what, and at which bytes."""

from __future__ import annotations

from textwrap import wrap
from typing import Iterable, Iterator

import numpy as np

from edgepost.inspection.formulas import box_formulas, box_terms
from edgepost.inspection.grids import grids_of
from edgepost.layout.addressing import locate
from edgepost.layout.codings import KEYPOINT_OFFSETS
from edgepost.layout.model import Field, Layout, Level
from edgepost.layout.options import Options
from edgepost.layout.plan import LevelPlan, Plan, Reading, compile_plan

_WIDTH = 100
_GLUE = "\N{NO-BREAK SPACE}"  # where a line must not wrap
_KEY = "'5-84 @400' is channels 5 to 84, from byte 400 at the first cell."
_OWED = {
    "sigmoid": "sigmoid still owed",
    "clamp": "no activation owed",
    "none": "no activation owed",
}


def channel_map(layout: Layout) -> list[str]:
    """Returns lines that say where each value lies, and what is left to do to it."""
    plan = compile_plan(layout, Options(), layout.geometry)
    lines = [_KEY, *_blocks(layout)]
    for level, planned in zip(layout.levels, plan.levels):
        lines += [_heading(plan, level, planned), *_tensors(plan, planned)]
    if masks := plan.prototypes:
        lines.append("prototypes: {} rows of {} cells".format(*masks.address.grid))
        lines.append(f"  {_steps(plan, masks)}")
        lines.append(f"    {_run('prototypes', masks, 0)}")
    lines += [*_unread(plan), *_meanings(plan)]
    return [part for line in lines for part in _wrapped(line)]


def _blocks(layout: Layout) -> Iterator[str]:
    blocks = {spec.packing.channel_block for spec in layout.tensors if spec.packing}
    for block in sorted(blocks - {1}):
        yield (
            f"In blocks of {block}, channel c begins at byte c / {block} * block step "
            f"+ c % {block} * channel step."
        )


def _heading(plan: Plan, level: Level, planned: LevelPlan) -> str:
    rows, columns = planned.grid
    if level.stride:
        sizes = ", ".join(f"{width:g}x{height:g}" for width, height in level.anchors)
        kind = "assumed anchors" if plan.layout.anchors_assumed else "anchors"
        heading = f"stride {level.stride}: {rows} rows of {columns} cells"
        return f"{heading}; {kind} {sizes}" if sizes else heading
    parts = [
        f"stride {grid.stride} from row {grid.first_cell} "
        f"({'x'.join(map(str, grid.shape[grid.shape[0] == 1 :]))})"
        for grid in grids_of(plan)
        if grid.stride
    ]
    return _listed([f"{columns} decoded rows", *parts])


def _tensors(plan: Plan, level: LevelPlan) -> Iterator[str]:
    for tensor in sorted(_tensors_read(level)):
        here = [x for x in level.readings.items() if x[1].field.tensor == tensor]
        here.sort(key=lambda item: item[1].field.channel)
        (_, first), (_, last) = here[0], here[-1]
        yield f"  {_steps(plan, first)}"
        anchors = len(level.box_factors)
        for anchor in range(anchors):
            runs = _listed(_run(_label(plan, role), x, anchor) for role, x in here)
            span = _channels(first.field, anchor)[0], _channels(last.field, anchor)[-1]
            lead = f"anchor {anchor} is {_span(*span)}: " if anchors > 1 else ""
            yield f"    {lead}{runs}"


def _steps(plan: Plan, reading: Reading) -> str:
    spec, address = reading.spec, reading.address
    block = spec.packing.channel_block if spec.packing else 1
    held = plan.layout.geometry.held[address.tensor]
    (offsets,) = locate(spec, Field(0, 0, block + 1), 1, held).offsets
    steps = {"channel": offsets[1] if spec.channels > 1 else 0}
    if block > 1:
        steps[f"block (of {block})"] = offsets[block]
    if reading is plan.prototypes or plan.levels[0].stride:
        steps.update(row=address.row_step, column=address.column_step)
    else:
        steps["row"] = address.column_step
    if (spec.extent("n") or 1) > 1:
        steps["image"] = address.image_step
    size = np.dtype(spec.dtype).itemsize
    listed = ", ".join(f"{name} {step * size}" for name, step in steps.items() if step)
    return f"{spec}, bytes per {listed}" if listed else str(spec)


def _run(label: str, reading: Reading, anchor: int) -> str:
    channels = _channels(reading.field, anchor)
    byte = reading.address.offsets[anchor, 0] * np.dtype(reading.spec.dtype).itemsize
    return f"{label} {_span(channels[0], channels[-1])} @{byte}"


def _label(plan: Plan, role: str) -> str:
    if role == "box":
        return ", ".join(box_terms(plan.layout))
    if role == "classes" and plan.layout.levels[0].class_id:
        return "score"
    return "score sum (not read)" if role == "score_sum" else role.replace("_", " ")


def _unread(plan: Plan) -> Iterator[str]:
    read = set().union(*map(_tensors_read, plan.levels))
    if plan.prototypes:
        read.add(plan.prototypes.field.tensor)
    sums = {reading.field.tensor for reading in plan.readings("score_sum")}
    unread = [
        f"{spec.name!r} (score sum)" if index in sums else repr(spec.name)
        for index, spec in enumerate(plan.layout.tensors)
        if index not in read
    ]
    if unread:
        yield f"not read: {', '.join(unread)}"


def _meanings(plan: Plan) -> Iterator[str]:
    layout, readings = plan.layout, plan.levels[0].readings
    owed = {role: _OWED[reading.activation] for role, reading in readings.items()}
    if plan.coding.curve == "mean":
        bins = readings["box"].field.count // 4
        owed["box"] = f"{bins} bins a side; softmax still owed, then the mean bin"
    formulas = [f"{k} = {v}" for k, v in box_formulas(layout, {}).items()]
    in_pixels = plan.coding.unit == "pixel"
    yield "box: " + _listed([owed["box"], *(["in pixels"] if in_pixels else formulas)])
    if "objectness" in owed:
        yield f"objectness: {owed['objectness']}; multiplies each class"
    yield f"{_label(plan, 'classes')}: {owed['classes']}"
    if "row_count" in owed:
        yield "row count: the rows past it hold no boxes"
    if "angle" in owed:
        radians = "(angle - 0.25) * pi" if plan.angle_terms[1] else "angle"
        yield f"angle: {owed['angle']}; radians = {radians}"
    if "coefficients" in owed:
        yield "coefficients: a box's mask is where the prototypes, so weighted, sum > 0"
    if "keypoints" in owed:
        yield f"keypoints: {_keypoints(layout, readings['keypoints'].field)}"


def _keypoints(layout: Layout, field: Field) -> str:
    count, values = layout.keypoint_shape or (0, 0)
    confidence = f", confidence ({_OWED[field.activation]})" if values == 3 else ""
    unit = (
        "in pixels" if layout.keypoint_coding == "pixels" else "fractions of the input"
    )
    if layout.keypoint_coding in KEYPOINT_OFFSETS:
        factor, origin = KEYPOINT_OFFSETS[layout.keypoint_coding]
        unit = f"pixel = (value * {factor:g} + {origin:g} + column or row) * stride"
    return _listed([f"{count} times x, y{confidence}", unit])


def _tensors_read(level: LevelPlan) -> set[int]:
    return {x.field.tensor for role, x in level.readings.items() if role != "score_sum"}


def _channels(field: Field, anchor: int) -> range:
    first = field.channel + anchor * field.anchor_step
    return range(first, first + field.count)


def _span(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)


def _listed(items: Iterable[str]) -> str:
    return "; ".join(item.replace(" ", _GLUE) for item in items)


def _wrapped(line: str) -> list[str]:
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    parts = wrap(line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return [part.replace(_GLUE, " ") for part in parts]
