"""Groups anchored candidates into objects. Their centres need no anchors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.layout.plan import Plan
from edgepost.letterbox import Letterbox
from edgepost.types import Array

_MOST_CANDIDATES = 256
_PAIR_REACH, _OBJECT_REACH = 0.25, 0.5  # in cells
_LABEL_REACH = 0.15  # of the label's size


class Sightings(NamedTuple):
    """A row per object. Lengths are in input pixels, with x before y.

    Attributes:
        class_id: (N,).
        centres: (N, 2).
        log_sizes: (N, anchors, 2), as each anchor sees it; NaN if that did not fire.
        reaches: (N, 2, 2), from the centre to the picture's near and far edges.
        labelled: (N, 2), the log size of its label; NaN if it has none.
    """

    class_id: Array
    centres: Array
    log_sizes: Array
    reaches: Array
    labelled: Array


def sight(
    plan: Plan, found: Candidates, letterbox: Letterbox, labels: Array | None = None
) -> tuple[Sightings, Array]:
    """Returns a frame's objects, and how far each pair of candidates disagrees.

    A pair is of one class and two anchors, and has one centre. It disagrees by the
    greater |log ratio| of its widths and of its heights.

    Args:
        plan: It numbers the cells.
        found: Best first.
        letterbox: Shows where the picture ends.
        labels: Rows of class, centre and size, as fractions of the picture.
    """
    corners, _, class_id, cells = (x[:_MOST_CANDIDATES] for x in found[:4])
    grids = [level for level in plan.levels for _ in level.box_factors]
    ends = np.cumsum([level.grid[0] * level.grid[1] for level in grids])
    anchor = ends.searchsorted(cells, "right")
    stride = np.array([level.stride for level in grids], np.float32)[anchor]
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    sizes = np.log(np.maximum(corners[:, 2:] - corners[:, :2], 1e-3))

    apart = np.maximum(*(np.abs(axis[:, None] - axis) for axis in centres.T))
    apart[class_id[:, None] != class_id] = np.inf
    apart /= np.minimum(stride[:, None], stride)
    one, other = np.nonzero((apart <= _PAIR_REACH) & (anchor[:, None] < anchor))
    disagreements = np.abs(sizes[one] - sizes[other]).max(axis=1)

    leader = (apart <= _OBJECT_REACH).argmax(axis=1)
    leaders, member = np.unique(leader[leader], return_inverse=True)
    centres = _means(centres, member, len(leaders))
    sizes = _means(sizes, member * len(grids) + anchor, len(leaders) * len(grids))
    origin = np.array([letterbox.pad_left, letterbox.pad_top])
    extent = np.array(letterbox.scaled_size[::-1])
    sightings = Sightings(
        class_id[leaders],
        centres,
        sizes.reshape(len(leaders), len(grids), 2),
        np.stack([centres - origin, origin + extent - centres], axis=1),
        _labelled(class_id[leaders], (centres - origin) / extent, labels)
        + np.log(extent),
    )
    return sightings, disagreements


def _means(values: Array, groups: Array, count: int) -> Array:
    """An empty group's mean is NaN."""
    sums = np.column_stack([np.bincount(groups, axis, count) for axis in values.T])
    members = np.bincount(groups, minlength=count)[:, None]
    means: Array = sums / np.where(members, members, np.nan)
    return means


def _labelled(class_id: Array, centres: Array, labels: Array | None) -> Array:
    labels = None if labels is None else labels[(labels[:, 3:] > 0).all(axis=1)]
    if labels is None or not len(labels):
        return np.full(centres.shape, np.nan)
    off = (np.abs(centres[:, None] - labels[:, 1:3]) / labels[:, 3:]).max(axis=2)
    off[class_id[:, None] != labels[:, 0]] = np.inf
    sizes = np.log(labels[off.argmin(axis=1), 3:])
    return np.where(off.min(axis=1, keepdims=True) < _LABEL_REACH, sizes, np.nan)
