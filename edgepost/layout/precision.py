"""Finds values that a scale shared with pixel coordinates has wiped out."""

from __future__ import annotations

from typing import Iterator

from edgepost.errors import Finding, FindingError
from edgepost.layout.model import Field, Layout
from edgepost.layout.tensors import TensorSpec

# A coarser step leaves fewer than five values between 0 and 1.
_COARSEST_STEP = 0.2

CUT_AND_QUANTIZE = (
    "Cut the model before its box decode and quantize it again (edgepost convert "
    "FLOAT.onnx --to heads|rknn|engine --calibrate PICTURES --output FILE), or keep "
    "this output in float16."
)


def check_scores(layout: Layout) -> None:
    """Refuses a model that cannot tell its scores apart."""
    for level in layout.levels:
        for field in (level.objectness, level.classes):
            if spec := too_coarse(layout, field):
                raise FindingError(
                    "score-collapse",
                    f"The scores in {spec} are lost: they share the scale "
                    f"{spec.scale:.4g} with the box coordinates, and a score from 0 to "
                    "1 cannot be told in such steps.",
                    CUT_AND_QUANTIZE,
                    layout,
                )


def lost_confidences(layout: Layout) -> Iterator[Finding]:
    """Finds keypoints that have their places but no usable confidences."""
    spec = too_coarse(layout, layout.levels[0].keypoints)
    if spec and (layout.keypoint_shape or (0, 0))[1] == 3:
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
