"""Reads a sample of outputs through a layout, so that the data can test it."""

from __future__ import annotations

from typing import Any, Sequence

from edgepost.layout.addressing import locate
from edgepost.layout.matching import host_array, match
from edgepost.layout.model import Layout
from edgepost.types import Array


def read_sample(layout: Layout, outputs: Sequence[Any]) -> list[dict[str, Array]]:
    """Returns each level's raw fields for the first image: (anchor, cell, channel)."""
    arrays = [host_array(output) for output in outputs]
    _, size = match(layout, tuple((a.shape, a.dtype) for a in arrays), None)
    return [
        {
            role: locate(
                layout.tensors[field.tensor], field, len(lv.anchors), lv.grid(size)
            ).read(arrays[field.tensor])
            for role, field in lv.fields.items()
        }
        for lv in layout.levels
    ]
