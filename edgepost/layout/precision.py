"""Finds values that a scale shared with pixel coordinates has wiped out."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from edgepost.errors import Finding, FindingError
from edgepost.layout.model import Field, Layout
from edgepost.layout.sample import Sample
from edgepost.layout.tensors import TensorSpec

# A coarser step leaves fewer than five values between 0 and 1.
_COARSEST_STEP = 0.2
_FEWEST_VALUES = 64  # fewer may be a made-up frame's

CUT_AND_QUANTIZE = (
    "Cut the model before its box decode and quantize it again (edgepost convert "
    "FLOAT.onnx --to heads|rknn|engine --calibrate PICTURES --output FILE), or keep "
    "this output in float16."
)


def check_scores(layout: Layout, sample: Sample | None) -> None:
    """Refuses a model that cannot tell its scores apart."""
    for level in layout.levels:
        for field in filter(None, [level.objectness, level.classes]):
            spec = layout.tensors[field.tensor]
            step = spec.scale if too_coarse(layout, field) else None
            if sample and not (level.stride or spec.quantized):
                step = _step_of_dequantized(layout, sample)
            if step:
                raise FindingError(
                    "score-collapse",
                    f"The scores in {spec} are lost: they share the scale {step:.4g} "
                    "with the box coordinates, and a score from 0 to 1 cannot be told "
                    "in such steps.",
                    CUT_AND_QUANTIZE,
                    layout,
                )


def lost_confidences(layout: Layout) -> Iterator[Finding]:
    """Finds keypoints that have their places but no usable confidences."""
    spec = too_coarse(layout, layout.levels[0].keypoints)
    if spec and layout.has_keypoint_confidences:
        yield Finding(
            "score-collapse",
            "warning",
            f"The keypoint confidences in {spec} are lost: they share the scale "
            f"{spec.scale:.4g} with pixel coordinates. Boxes and keypoint positions "
            "are still read.",
            CUT_AND_QUANTIZE,
        )


def too_coarse(layout: Layout, field: Field | None) -> TensorSpec | None:
    if field is None or field.activation == "sigmoid":
        return None
    spec = layout.tensors[field.tensor]
    return spec if spec.quantized and (spec.scale or 0) > _COARSEST_STEP else None


def _step_of_dequantized(layout: Layout, sample: Sample) -> float | None:
    """Finds the coarse scale of floats that were 8-bit codes a moment before."""
    data = sample.fields(layout)
    values = np.unique(data["box"].typical)
    if not _FEWEST_VALUES <= len(values) <= 256:
        return None
    step = float(np.diff(values).min())
    codes = np.append(values, data["classes"].high) / step
    is_lattice = np.abs(codes - codes.round()).max() < 0.01
    return step if is_lattice and step > _COARSEST_STEP else None
