"""One picture of a frame's outputs: its boxes, its confidence and its codes."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import cv2
import numpy as np

from edgepost.detections import Detections
from edgepost.inspection.canvas import (
    LARGE,
    MUTED,
    NORMAL,
    RED,
    RULE,
    WHITE,
    Canvas,
    side_by_side,
    stacked,
)
from edgepost.inspection.heat import colour_scale, heat_map
from edgepost.inspection.histograms import Histogram, chart, histograms
from edgepost.inspection.listing import listing
from edgepost.inspection.predictions import Predictions
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.letterbox import PADDING_GREY, Letterbox
from edgepost.sinks.base import Result
from edgepost.sinks.drawing import annotate
from edgepost.sources.base import Origin
from edgepost.types import Array, Size

_WIDTH, _MARGIN, _GAP = 1488, 32, 24
_COLUMN = (_WIDTH - 2 * _GAP) // 3
_BOXES_SIZE = (600, 2 * _COLUMN + _GAP)
_MOST_LABELS = 10  # more would hide the boxes
_USUAL_SIDE, _LONGEST_SIDE = 640, 4096


def plot(
    layout: Layout,
    outputs: Sequence[Array],
    letterbox: Letterbox | None,
    picture: Array | None,
    conf: float,
    iou: float,
) -> Array:
    """Returns a BGR image of the batch's first frame. `picture` is BGR too."""
    predictions = Predictions(layout, outputs, Options(conf, iou))
    found = predictions.detections()
    if letterbox is None:
        size = layout.input_size or _size_around(found)
        shown = size if picture is None else picture.shape[:2]
        letterbox = Letterbox.fit(shown, size, padding=layout.feed.padding)
    if picture is None:
        picture = np.full((*letterbox.scaled_size, 3), PADDING_GREY, np.uint8)
    fields = list(histograms(predictions))
    sections = [
        _title(predictions, letterbox, fields),
        _boxes(predictions, found, letterbox, picture),
        _confidence(predictions, letterbox, picture),
        _codes(fields),
    ]
    margins = (_MARGIN,) * 4
    page = stacked(sections, _GAP).pixels
    return cv2.copyMakeBorder(page, *margins, cv2.BORDER_CONSTANT, value=WHITE)


def _title(
    predictions: Predictions, letterbox: Letterbox, fields: list[list[Histogram]]
) -> Canvas:
    layout, options = predictions.plan.layout, predictions.plan.options
    collapsed = {x.field: x.spec for each in fields for x in each if x.collapsed}
    canvas = Canvas(_WIDTH, 24 + 26 * len(collapsed))
    facts = [
        "input {}x{}".format(*letterbox.input_size) * bool(layout.input_size),
        f"box coding {layout.box_coding}",
        "assumed anchors" * layout.anchors_assumed,
        f"conf {options.conf:g}",
        "no NMS" if layout.end2end else f"iou {options.iou:g}",
    ]
    end = canvas.text(f"{layout.family} {layout.task}", 0, 18, LARGE)
    canvas.text(", ".join(filter(None, facts)), end + 16, 18, NORMAL, MUTED)
    for line, (field, spec) in enumerate(collapsed.items()):
        warning = (
            f"Collapsed: the {field} field has steps of {spec.scale:.4g} in {spec}, "
            "too coarse for values from 0 to 1."
        )
        canvas.text(warning, 0, 45 + 26 * line, NORMAL + 2, RED)
    return canvas


def _heading(title: str, remark: str) -> Canvas:
    canvas = Canvas(_WIDTH, 52)
    canvas.fill(0, 0, _WIDTH, 1, RULE)
    end = canvas.text(title, 0, 34, LARGE - 2)
    canvas.text(remark, end + 16, 34, NORMAL, MUTED)
    return canvas


def _boxes(
    predictions: Predictions, found: Detections, letterbox: Letterbox, picture: Array
) -> Canvas:
    # Drawn at its final size, so that the labels stay sharp.
    size, zoom = _fitted(letterbox.picture_size, _BOXES_SIZE)
    view = replace(letterbox, picture_size=size, gain=letterbox.gain / zoom)
    layout = predictions.plan.layout
    result = Result(
        Origin("", 0),
        size,
        view.restore(found),
        replace(layout, names=predictions.names),
        {},
        lambda: _resized(picture, size),
    )
    frame = Canvas(_COLUMN if size[1] <= _COLUMN else _BOXES_SIZE[1], size[0])
    frame.paste(annotate(result, _MOST_LABELS), 0, 0)
    height = max(size[0], _BOXES_SIZE[0] // 2)
    table = listing(predictions.names, letterbox.restore(found), _COLUMN, height)
    passing = np.count_nonzero(
        predictions.scores > np.float32(predictions.plan.options.conf)
    )
    remark = (
        f"{len(found)} kept; {passing} of {len(predictions.scores)} cells pass conf"
    )
    return stacked([_heading("Boxes", remark), side_by_side([frame, table], _GAP)], 0)


def _confidence(
    predictions: Predictions, letterbox: Letterbox, picture: Array
) -> Canvas:
    heading = _heading("Confidence", "the best score in each cell of the input")
    scale = colour_scale(_COLUMN, predictions.plan.options.conf)
    heading.paste(scale.pixels, _WIDTH - _COLUMN, 6)
    count, size = len(predictions.grids), letterbox.input_size
    width = _share(max(count, 3))
    scaled = _resized(picture, letterbox.scaled_size)
    # A recording's letterbox may be any, so the picture is moved and not padded.
    shift = np.array([[1, 0, letterbox.pad_left], [0, 1, letterbox.pad_top]], float)
    whole = cv2.warpAffine(scaled, shift, size[::-1], borderValue=(PADDING_GREY,) * 3)
    backdrop = _resized(whole, _fitted(size, (_COLUMN, width))[0])
    maps = [heat_map(predictions, i, backdrop, size, width) for i in range(count)]
    return stacked([heading, side_by_side(maps, _GAP)], 12)


def _codes(fields: list[list[Histogram]]) -> Canvas:
    remark = "counts on a log axis"
    if any(histogram.spec.quantized for each in fields for histogram in each):
        remark += "; orange marks the ends of the range, where clipped values land"
    rows = [
        side_by_side([chart(x, _share(len(each))) for x in each], _GAP)
        for each in fields
    ]
    return stacked([_heading("Raw values", remark), stacked(rows, 14)], 0)


def _share(columns: int) -> int:
    return (_WIDTH - (columns - 1) * _GAP) // columns


def _fitted(size: Size, room: Size) -> tuple[Size, float]:
    """Returns the greatest size of the same shape that has room, and its zoom."""
    fit = Letterbox.fit(size, room)
    return fit.scaled_size, fit.gain


def _resized(picture: Array, size: Size) -> Array:
    way = cv2.INTER_AREA if size[0] < len(picture) else cv2.INTER_LINEAR
    return cv2.resize(picture, size[::-1], interpolation=way)


def _size_around(found: Detections) -> Size:
    """Stands in for an input size that nothing states."""
    side = min(found.xyxy.max(initial=_USUAL_SIDE), _LONGEST_SIDE)
    return int(side), int(side)
