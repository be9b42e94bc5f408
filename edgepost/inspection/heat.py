"""Heat maps of the best score in each cell."""

from __future__ import annotations

import cv2
import numpy as np

from edgepost.inspection.canvas import INK, MUTED, NORMAL, RED, SMALL, WHITE, Canvas
from edgepost.inspection.predictions import Predictions
from edgepost.layout.geometry import grid_of
from edgepost.letterbox import PADDING_GREY
from edgepost.types import Array, Size

_CAPTION_HEIGHT = 44
_NARROW = 340
_DIMMING = 0.55
_OPACITY, _FULL_FROM = 0.85, 0.25  # lower scores fade out
_SPOTS_ACROSS = 40  # for rows that have no grid


def heat_map(
    predictions: Predictions, index: int, backdrop: Array, size: Size, width: int
) -> Canvas:
    """Draws a grid over `backdrop`, which shows an input of this size."""
    grid, conf = predictions.grids[index], predictions.plan.options.conf
    scores = predictions.scores[grid.cells].reshape(grid.shape)
    _, rows, columns = grid.shape
    if grid.stride:
        stride, best = grid.stride, scores.max(axis=0)
        title = f"Level {index}"
        cells = f"stride {stride}, {rows}x{columns} cells"
    else:
        stride = -(-max(size) // _SPOTS_ACROSS)
        best = _at_centres(predictions, size, stride)
        title, cells = f"{columns} rows", "each at its box's centre"
    for axis in (0, 1):
        # Where cells are finer than pixels, a pixel shows the best of them.
        pixels = backdrop.shape[axis]
        starts = np.arange(pixels) * size[axis] // (pixels * stride)
        best = np.maximum.reduceat(best, starts, axis)

    canvas = Canvas(width, _CAPTION_HEIGHT + len(backdrop))
    canvas.paste(_heated(backdrop, best), 0, _CAPTION_HEIGHT)
    end = canvas.text(title, 0, 14) + 10
    type_size = NORMAL if width >= _NARROW else SMALL
    canvas.text(cells, end, 14, type_size, MUTED, room=width - end)
    ceiling = grid.level.ceiling
    summary = f"best {scores.max():.3f}, highest reachable {ceiling:.3f}"
    colour = INK if ceiling > conf else RED
    canvas.text(summary, 0, 34, type_size, colour)
    return canvas


def colour_scale(width: int, conf: float) -> Canvas:
    """Draws the scores' colours, and marks `conf` among them."""
    canvas = Canvas(width, 42)
    scores = np.tile(np.linspace(0, 1, width), (12, 1))
    grey = np.full((*scores.shape, 3), PADDING_GREY, np.uint8)
    canvas.paste(_heated(grey, scores), 0, 15)
    for score in np.linspace(0, 1, 5):
        canvas.text(f"{score:g}", score * width, 40, SMALL, MUTED, 0.5)
    canvas.fill(conf * (width - 2), 15, 2, 12, WHITE)
    canvas.text("conf", conf * width, 10, SMALL, INK, 0.5)
    return canvas


def _at_centres(predictions: Predictions, size: Size, stride: int) -> Array:
    corners, scores = predictions.candidates[:2]
    best = np.zeros(grid_of(size, stride), np.float32)
    centres = np.nan_to_num(corners[:, :2] / 2 + corners[:, 2:] / 2)[:, ::-1]
    spots = (centres / stride).clip(0, np.array(best.shape) - 1).astype(int)
    np.maximum.at(best, (spots[:, 0], spots[:, 1]), scores)
    return best


def _heated(picture: Array, scores: Array) -> Array:
    """The picture loses its colours, so that every colour is a score."""
    scores = scores.clip(0, 1)
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)[..., None] * _DIMMING
    colours = cv2.applyColorMap((scores * 255).astype(np.uint8), cv2.COLORMAP_PLASMA)
    opacity = _OPACITY * np.sqrt(np.minimum(scores / _FULL_FROM, 1))[..., None]
    heated: Array = (grey + (colours - grey) * opacity).astype(np.uint8)
    return heated
