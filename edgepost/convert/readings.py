"""The layouts that a stock model's last layers may have."""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations, product
from typing import Any, Iterator

import numpy as np

from edgepost.convert.running import Outputs
from edgepost.layout.codings import BOX_CODINGS, KEYPOINT_OFFSETS
from edgepost.layout.heads import stride_of
from edgepost.layout.model import TASK_OF_ROLE, Field, Layout, Level
from edgepost.layout.names import default_names
from edgepost.types import Array

_ANGLES = (("fraction", "sigmoid"), ("radians", "none"))


def readings(stock: Layout, decoded: Outputs, raw: Outputs) -> Iterator[Layout]:
    """Yields what the shapes allow. Only the stock model's numbers tell which holds.

    `raw` has the last layers in the graph's order, and then any prototypes.
    """
    maps: dict[int, list[int]] = {}
    for index, spec in enumerate(raw.specs[: -1 if stock.prototypes else None]):
        grid = spec.with_axes("nchw")
        stride = stride_of(grid, raw.input_size) if grid else 0
        maps.setdefault(stride, []).append(index)
    if not maps or 0 in maps or len({*map(len, maps.values())}) > 1:
        return
    if stock.levels[0].objectness:
        yield from _anchored(stock, decoded, raw, maps)
    else:
        yield from _anchor_free(stock, raw, maps)


def _anchored(
    stock: Layout, decoded: Outputs, raw: Outputs, maps: dict[int, list[int]]
) -> Iterator[Layout]:
    counts = {"box": 4, "objectness": 1, "classes": len(stock.names)}
    if coefficients := stock.levels[0].coefficients:
        counts["coefficients"] = coefficients.count
    width, sizes, levels = sum(counts.values()), _decoded_sizes(stock, decoded), []
    for stride, (index, *others) in maps.items():
        values = raw.values(index)[0]
        rows = values.size // width
        if others or len(values) % width or rows > len(sizes):
            return
        logits = values.reshape(len(values) // width, width, -1)[:, 2:4]
        anchors = _solved_anchors(logits, sizes[:rows])
        if not (np.isfinite(anchors) & (anchors > 0)).all():
            return
        sizes, channel = sizes[rows:], 0
        fields: dict[str, Any] = {}
        for role, count in counts.items():
            activation = "none" if role == "coefficients" else "sigmoid"
            fields[role] = Field(index, channel, count, width, activation)
            channel += count
        levels.append(Level(stride, anchors=anchors.tolist(), **fields))
    yield _layout(stock, raw, levels, box_coding="anchor")


def _decoded_sizes(stock: Layout, decoded: Outputs) -> Array:
    """Returns each row's width and height in pixels."""
    box = stock.levels[0].box
    spec = replace(decoded.specs[box.tensor], axes=stock.tensors[box.tensor].axes)
    by_row = np.moveaxis(decoded.values(box.tensor), str(spec.axes).index("p"), -1)
    sizes = by_row.reshape(-1, by_row.shape[-1])[box.channel + 2 : box.channel + 4].T
    in_pixels = BOX_CODINGS[stock.box_coding].unit == "pixel"
    return np.asarray(sizes * (1 if in_pixels else decoded.input_size[::-1]))


def _solved_anchors(logits: Array, sizes: Array) -> Array:
    """Solves size = (2 sigmoid)^2 anchor, however the graph holds its constants."""
    with np.errstate(all="ignore"):
        factors = (2 / (1 + np.exp(-logits.astype(float).swapaxes(1, 2)))) ** 2
        anchors: Array = np.median(sizes.reshape(factors.shape) / factors, axis=1)
    return anchors.round(3)


def _anchor_free(
    stock: Layout, raw: Outputs, maps: dict[int, list[int]]
) -> Iterator[Layout]:
    first = stock.levels[0]
    extras = {r: f.count for r, f in first.fields.items() if r in TASK_OF_ROLE}
    roles = ["box", "classes", *extras]
    widths = {tuple(raw.specs[i].shape[1] for i in level) for level in maps.values()}
    width = widths.pop()
    if widths or len(width) != len(roles):
        return
    known = extras if first.class_id else {**extras, "classes": len(stock.names)}
    for order, (activation, codings) in product(permutations(roles), _codings(stock)):
        counts = dict(zip(order, width))
        if counts["box"] % 4 or any(counts[role] != known[role] for role in known):
            continue
        owed = {"box": "none", "classes": "sigmoid"}
        levels = []
        for stride, indices in maps.items():
            fields: dict[str, Any] = {
                role: Field(index, 0, counts[role], 0, owed.get(role, activation))
                for role, index in zip(order, indices)
            }
            levels.append(Level(stride, **fields))
        has_bins = counts["box"] > 4
        yield _layout(
            stock,
            raw,
            levels,
            box_coding="distribution" if has_bins else "distances",
            family=_family(stock, has_bins, codings.get("keypoint_coding")),
            **codings,
        )


def _codings(stock: Layout) -> list[tuple[str, dict[str, str]]]:
    """Returns the activation that the extras may owe, each with their coding."""
    if stock.task == "obb":
        return [(owed, {"angle_coding": coding}) for coding, owed in _ANGLES]
    if stock.task == "pose":
        return [("sigmoid", {"keypoint_coding": name}) for name in KEYPOINT_OFFSETS]
    return [("none", {})]


def _family(stock: Layout, has_bins: bool, keypoint_coding: str | None) -> str:
    """A decoded tensor hides the family, which a bare .rknn's keypoints depend on."""
    if keypoint_coding:
        return "yolo26" if keypoint_coding == "offsets" else "yolov8"
    if stock.end2end:
        return "yolov10" if has_bins else "yolo26"
    return stock.family


def _layout(stock: Layout, raw: Outputs, levels: list[Level], **facts: Any) -> Layout:
    # Rows that name their class do not show how many classes there are.
    count, masks = levels[0].classes.count, stock.prototypes
    fits = len(stock.names) == count
    return replace(
        stock,
        tensors=tuple(replace(spec, axes="nchw") for spec in raw.specs),
        input_size=raw.input_size,
        levels=tuple(sorted(levels, key=lambda level: level.stride or 0)),
        names=stock.names if fits else default_names(count),
        prototypes=masks and replace(masks, tensor=len(raw.specs) - 1),
        **facts,
    )
