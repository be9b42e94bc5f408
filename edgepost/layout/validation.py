"""Finds what makes a Layout unusable, so that backends can trust its addresses."""

from __future__ import annotations

from itertools import combinations
from math import prod
from typing import TYPE_CHECKING, Iterator

from edgepost.layout.codings import BOX_CODINGS, KEYPOINT_OFFSETS
from edgepost.layout.geometry import has_grid

if TYPE_CHECKING:
    from edgepost.layout.model import Field, Layout, Level

MAX_TENSORS = 32
MAX_PROTOTYPES = 512


def problems(layout: Layout) -> Iterator[str]:
    """Yields faults; each step relies on those before it having found none."""
    yield from _missing_parts(layout)
    yield from _misfit_codings(layout)
    first = layout.levels[0].fields
    for level in layout.levels:
        if level.fields.keys() != first.keys():
            yield f"stride {level.stride} has other fields than the first level"
        for role, field in level.fields.items():
            where = f"the {role} field"
            where += f" at stride {level.stride}" if level.stride else ""
            if field.count != (count := _channels_for(layout, role)):
                yield f"{where} has {field.count} channels; expected {count}"
            if field.activation != first[role].activation:
                yield f"{where} has another activation than at the first level"
            for problem in _misplacements(layout, level, field):
                yield f"{where} {problem}"
        for (role, one), (other_role, other) in combinations(level.fields.items(), 2):
            last_start = max(one.channel, other.channel)
            first_end = min(one.channel + one.count, other.channel + other.count)
            if one.tensor == other.tensor and last_start < first_end:
                yield f"the {role} and {other_role} fields share channels"
    counter = first["row_count"].tensor if "row_count" in first else None
    for index, grid in layout.geometry.held.items():
        spec = layout.tensors[index]
        if not (
            has_grid(spec, grid) or (index == counter and spec.axes in ("n", "nc"))
        ):
            yield f"{spec} does not fit an input of {layout.input_size}"


def _missing_parts(layout: Layout) -> Iterator[str]:
    count = len(layout.tensors)
    if count > MAX_TENSORS:
        yield f"it has {count} tensors, and the limit is {MAX_TENSORS}"
    if not layout.levels:
        yield "it has no levels"
    if not layout.names:
        yield "it has no class names"
    used = [field.tensor for lv in layout.levels for field in lv.fields.values()]
    last = max(*used, layout.prototypes.tensor if layout.prototypes else 0)
    if last >= count:
        yield f"it uses tensor {last}, but there are only {count}"
    level = layout.levels[0]
    if bool(level.coefficients) != bool(layout.prototypes):
        yield "masks need both prototypes and a coefficients field"
    if level.coefficients and level.coefficients.count > MAX_PROTOTYPES:
        yield f"it has more than {MAX_PROTOTYPES} prototypes, which is the limit"
    if level.keypoints and (layout.keypoint_shape or (0, 0))[1] not in (2, 3):
        yield "its keypoint_shape must be [keypoints, 2] or [keypoints, 3]"
    if len([*filter(None, [level.coefficients, level.keypoints, level.angle])]) > 1:
        yield "it has more than one of coefficients, keypoints and angle"
    if layout.needs_input_size and not layout.input_size:
        yield "it needs an input_size"


def _misfit_codings(layout: Layout) -> Iterator[str]:
    name, level = layout.box_coding, layout.levels[0]
    coding = BOX_CODINGS[name]
    strides = [level.stride for level in layout.levels]
    if coding.decoded and strides != [None]:
        yield f"its strides are {strides}; the {name} coding has one level, of none"
    if not coding.decoded and strides != sorted(set(filter(None, strides))):
        yield f"its strides are {strides}; expected levels by rising stride"
    if any(bool(lv.anchors) != (coding.unit == "anchor") for lv in layout.levels):
        yield "anchors go with the anchor coding, at every level, and with no other"
    if coding.unit != "anchor" and level.box.activation != "none":
        yield f"the {name} coding takes no activation"
    if coding.decoded and layout.keypoint_coding in KEYPOINT_OFFSETS:
        yield "decoded boxes have no cells for keypoints to be offsets from"
    if coding.decoded and not coding.centred and level.angle:
        yield "a rotated box needs a centre and a size"
    if not coding.decoded and (level.class_id or level.row_count):
        yield "class_id and row_count go with decoded boxes"


def _channels_for(layout: Layout, role: str) -> int:
    level = layout.levels[0]
    if role == "box":
        has_bins = BOX_CODINGS[layout.box_coding].curve == "mean"
        return max(level.box.count // 4, 2) * 4 if has_bins else 4
    if role == "classes" and not level.class_id:
        return len(layout.names)
    if role == "keypoints" and layout.keypoint_shape:
        return prod(layout.keypoint_shape)
    if role == "coefficients" and layout.prototypes:
        return layout.tensors[layout.prototypes.tensor].channels
    return 1


def _misplacements(layout: Layout, level: Level, field: Field) -> Iterator[str]:
    spec, anchors = layout.tensors[field.tensor], level.boxes_per_cell
    if not spec.axes:
        yield f"is in {spec}, whose axes are not stated"
    end = field.channel + (anchors - 1) * field.anchor_step + field.count
    if end > spec.channels:
        yield f"needs {end} channels, more than {spec} has"
    if spec.extent("a") not in (None, anchors):
        yield f"has {anchors} anchors, but {spec} has {spec.extent('a')}"
    if anchors > 1 and not spec.extent("a") and field.anchor_step < field.count:
        yield f"has anchor_step {field.anchor_step}, so its anchors overlap"
