"""YOLOv5 and YOLOv7 heads: a tensor per level, a block of channels per anchor.

Each block is x, y, width, height, objectness, then one score per class.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from edgepost.errors import LayoutError
from edgepost.layout.activation import holds_logits, range_excludes_logits
from edgepost.layout.anchors import check_anchors, default_anchors
from edgepost.layout.evidence import Evidence
from edgepost.layout.grids import Heads, find_heads
from edgepost.layout.model import Anchors, Field, Layout, Level, anchor_pairs
from edgepost.layout.names import default_names, fitting_names
from edgepost.layout.plan import probabilities
from edgepost.layout.sample import read_sample
from edgepost.layout.tensors import TensorSpec, describe
from edgepost.types import Array

_USUAL_ANCHOR_COUNT = 3
_CHANNELS_BEFORE_CLASSES = 5
_FEWEST_CELLS_TO_COMPARE = 32


def recognise(evidence: Evidence) -> Layout | None:
    """Proposes a layout from the shapes, then lets the sample settle and test it."""
    given = None if evidence.anchors is None else [*map(anchor_pairs, evidence.anchors)]
    if given is not None and len(given) != len(evidence.specs):
        raise LayoutError(
            f"anchors has {len(given)} level(s), but there are {len(evidence.specs)} "
            "tensors. Give one list of pairs per level, finest grid first."
        )
    same_channels = len({len(anchors) for anchors in given or []}) <= 1
    readings = [
        heads
        for heads in find_heads(evidence.specs, evidence.input_size, same_channels)
        if _class_count(heads, given)
    ]
    if not readings:
        return None
    if len(readings) > 1:
        orders = " or ".join(str(heads.specs[0].axes) for heads in readings)
        raise LayoutError(
            f"{describe(evidence.specs)} can be read as {orders}. Set axes= in the "
            "specs to say which."
        )
    layout = _propose(readings[0], given, evidence)
    samples = [] if evidence.sample is None else read_sample(layout, evidence.sample)
    layout = _with_activations(layout, samples, evidence.logits)
    if samples:
        _check_anchor_blocks(layout, samples)
    first = layout.levels[0]
    raw_boxes_beside_scores = first.box.activation != first.classes.activation
    if raw_boxes_beside_scores and len(first.anchors) == 1 and not evidence.family:
        return None  # that is YOLOX
    return layout


def _by_stride(heads: Heads) -> list[int]:
    return sorted(range(len(heads.specs)), key=heads.strides.__getitem__)


def _class_count(heads: Heads, given: Sequence[Anchors] | None) -> int:
    """Returns the class count that all levels agree on, or 0."""
    widths = set()
    for rank, index in enumerate(_by_stride(heads)):
        spec = heads.specs[index]
        anchors = len(given[rank]) if given else _USUAL_ANCHOR_COUNT
        if spec.extent("a") not in (None, anchors):
            return 0
        widths.add((spec.extent("c") or 0) / (1 if spec.extent("a") else anchors))
    width = widths.pop()
    if widths or not width.is_integer():
        return 0
    return max(int(width) - _CHANNELS_BEFORE_CLASSES, 0)


def _propose(
    heads: Heads, given: Sequence[Anchors] | None, evidence: Evidence
) -> Layout:
    family = evidence.family or "yolov5"
    strides = tuple(sorted(heads.strides))
    if given:
        check_anchors(given, strides)
    anchors = given or default_anchors(family, strides)
    count = _class_count(heads, given)
    levels = []
    for index, pairs in zip(_by_stride(heads), anchors):
        step = 0 if heads.specs[index].extent("a") else _CHANNELS_BEFORE_CLASSES + count
        levels.append(
            Level(
                heads.strides[index],
                pairs,
                box=Field(index, 0, 4, step),
                objectness=Field(index, 4, 1, step),
                classes=Field(index, _CHANNELS_BEFORE_CLASSES, count, step),
            )
        )
    names = evidence.names
    return Layout(
        family,
        heads.specs,
        heads.input_size,
        tuple(levels),
        default_names(count) if names is None else fitting_names(names, count),
        anchors_assumed=given is None,
    )


def _with_activations(
    layout: Layout, samples: Sequence[dict[str, Array]], stated: bool | None
) -> Layout:
    specs = [layout.tensors[level.box.tensor] for level in layout.levels]
    seen = [
        holds_logits(spec, [sample["objectness"], sample["classes"]])
        for spec, sample in zip(specs, samples)
    ]
    score_logits = _scores_are_logits(specs, seen, stated)
    box_logits = score_logits or any(
        holds_logits(spec, [sample["box"]]) for spec, sample in zip(specs, samples)
    )
    box, score = ("sigmoid" if x else "none" for x in (box_logits, score_logits))
    levels = tuple(
        replace(
            level,
            box=replace(level.box, activation=box),
            objectness=replace(level.objectness, activation=score),
            classes=replace(level.classes, activation=score),
        )
        for level in layout.levels
    )
    return replace(layout, levels=levels)


def _scores_are_logits(
    specs: Sequence[TensorSpec], seen: Sequence[bool | None], stated: bool | None
) -> bool:
    narrow = [spec for spec in specs if range_excludes_logits(spec)]
    if stated and not any(seen) and (narrow or False in seen):
        raise LayoutError(
            f"{describe(specs)} hold probabilities, yet logits=True. Leave it out."
        )
    if stated:
        return True
    if any(seen) and (stated is False or narrow):
        reason = f"{narrow[0]} is too narrow for logits" if narrow else "logits=False"
        raise LayoutError(
            f"The scores in {specs[seen.index(True)]} lie outside 0..1, yet {reason}. "
            "Check the scales and zero points; pass logits=True if they are right."
        )
    if any(seen):
        return True
    if stated is False or narrow or False in seen:
        return False
    if all(spec.quantized for spec in specs):
        return True
    raise LayoutError(
        f"Nothing shows whether {describe(specs)} hold logits or probabilities. Pass "
        "the outputs for any picture as sample=, or say logits=True or logits=False."
    )


def _check_anchor_blocks(layout: Layout, samples: Sequence[dict[str, Array]]) -> None:
    """Refuses other heads whose channel count happens to divide by the anchors.

    All anchors of a level see the same picture, so their centres and objectness are
    spread alike. In a wrong split, one block's centres are another's class scores.
    """
    for level, sample in zip(layout.levels, samples):
        spec = layout.tensors[level.box.tensor]
        if sample["box"].shape[1] < _FEWEST_CELLS_TO_COMPARE:
            continue
        values = np.nan_to_num(spec.dequantize(sample["box"][..., :2]))
        centres = probabilities(values, level.box.activation == "sigmoid")
        low, high = np.percentile(centres, [25, 75], axis=1)
        if (low.max(axis=0) - high.min(axis=0)).max() > 0.25:
            raise LayoutError(
                f"The data in {spec} does not look like {len(level.anchors)} anchors "
                f"with {len(layout.names)} classes. If the model has another number "
                "of anchors, pass them as anchors= or --anchors; anchor-free heads "
                "are not supported."
            )
