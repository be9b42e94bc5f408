"""Draws detections as a table."""

from __future__ import annotations

from typing import Sequence

from edgepost.detections import Detections
from edgepost.inspection.canvas import INK, MUTED, NORMAL, RULE, Canvas

_HEADER = ("class", "score", "x1", "y1", "x2", "y2")
_LINE_HEIGHT, _NUMBER_WIDTH = 24, 62


def listing(names: Sequence[str], found: Detections, width: int, height: int) -> Canvas:
    """Lists as many of the best detections as have room."""
    canvas, room = Canvas(width, height), height // _LINE_HEIGHT - 2
    best = zip(found.class_id[:room], found.confidence, found.xyxy)
    rows = [
        (names[class_id], f"{score:.3f}", *(f"{value:.0f}" for value in corners))
        for class_id, score, corners in best
    ]
    name_width = width - len(_HEADER[1:]) * _NUMBER_WIDTH
    baseline = 14
    for line, (name, *numbers) in enumerate([_HEADER, *rows]):
        colour = INK if line else MUTED
        canvas.text(name, 0, baseline, NORMAL, colour, room=name_width)
        for column, number in enumerate(numbers, 1):
            right = name_width + column * _NUMBER_WIDTH
            canvas.text(number, right, baseline, NORMAL, colour, align=1)
        canvas.fill(0, baseline + 7, width, 1, RULE)
        baseline += _LINE_HEIGHT
    if not 0 < len(found) <= room:
        rest = f"and {len(found) - room} more" if len(found) else "none"
        canvas.text(rest, 0, baseline, NORMAL, MUTED)
    return canvas
