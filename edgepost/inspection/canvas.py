"""Text, lines and pictures on a white page."""

from __future__ import annotations

from typing import Sequence, Tuple

import cv2
import numpy as np

from edgepost.types import Array

Colour = Tuple[int, int, int]  # BGR

INK: Colour = (45, 38, 32)
MUTED: Colour = (120, 110, 102)
RULE: Colour = (226, 221, 217)
WASH: Colour = (251, 249, 247)
WHITE: Colour = (255, 255, 255)
BLUE: Colour = (184, 116, 56)
ORANGE: Colour = (20, 130, 240)
RED: Colour = (45, 35, 200)

# Heights of capitals, in pixels.
SMALL, NORMAL, LARGE = 9, 11, 16

_FONT = cv2.FONT_HERSHEY_SIMPLEX
# OpenCV 5 has another typeface under this name, so widths are always measured.
_CAPITAL_HEIGHT = 21


def text_width(text: str, size: int = NORMAL) -> int:
    return int(cv2.getTextSize(text, _FONT, size / _CAPITAL_HEIGHT, 1)[0][0])


class Canvas:
    """A white BGR image. Places are x, y."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.pixels = np.full((height, width, 3), WHITE, np.uint8)

    def text(
        self,
        text: str,
        x: float,
        baseline: float,
        size: int = NORMAL,
        colour: Colour = INK,
        align: float = 0,
        room: float | None = None,
    ) -> int:
        """Writes text, cut short to fit `room`, and returns where it ends.

        `align` is the share of it that lies left of `x`. It is moved onto the canvas.
        """
        text = text.encode("ascii", "replace").decode()  # all that OpenCV 4 can write
        while len(text) > 3 and text_width(text, size) > (room or self.width):
            text = text[:-4] + "..."
        width = text_width(text, size)
        left = max(0, min(round(x - align * width), self.width - width))
        place, scale = (left, round(baseline)), size / _CAPITAL_HEIGHT
        cv2.putText(self.pixels, text, place, _FONT, scale, colour, 1, cv2.LINE_AA)
        return left + width

    def fill(self, x: float, y: float, width: int, height: int, colour: Colour) -> None:
        left, top = round(x), round(y)
        self.pixels[top : top + height, left : left + width] = colour

    def paste(self, pixels: Array, x: int, y: int) -> None:
        self.pixels[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels


def stacked(parts: Sequence[Canvas], gap: int) -> Canvas:
    """Puts canvases one below another."""
    height = sum(part.height + gap for part in parts) - gap
    whole, y = Canvas(max(part.width for part in parts), height), 0
    for part in parts:
        whole.paste(part.pixels, 0, y)
        y += part.height + gap
    return whole


def side_by_side(parts: Sequence[Canvas], gap: int) -> Canvas:
    """Puts canvases in a row."""
    width = sum(part.width + gap for part in parts) - gap
    whole, x = Canvas(width, max(part.height for part in parts)), 0
    for part in parts:
        whole.paste(part.pixels, x, 0)
        x += part.width + gap
    return whole
