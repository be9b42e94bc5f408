"""Finds values that a scale shared with pixel coordinates has wiped out."""

from __future__ import annotations

import warnings

from edgepost.errors import EdgepostWarning, LayoutError
from edgepost.layout.model import Field, Layout
from edgepost.layout.tensors import TensorSpec

# A coarser step leaves fewer than five values between 0 and 1.
_COARSEST_STEP = 0.2


def check_scores(layout: Layout) -> None:
    """Refuses a model that cannot tell its scores apart."""
    for level in layout.levels:
        for field in (level.objectness, level.classes):
            if spec := _too_coarse(layout, field):
                raise LayoutError(
                    f"The scores in {spec} are lost: they share the scale "
                    f"{spec.scale:.4g} with the box coordinates, and a score from 0 to "
                    "1 cannot be told in such steps. Cut the model before its box "
                    "decode and quantize it again, or keep this output in float16."
                )


def warn_of_lost_confidences(layout: Layout) -> None:
    """Warns if keypoints have their places but no usable confidences."""
    spec = _too_coarse(layout, layout.levels[0].keypoints)
    if spec and (layout.keypoint_shape or (0, 0))[1] == 3:
        warnings.warn(
            f"The keypoint confidences in {spec} are lost: they share the scale "
            f"{spec.scale:.4g} with pixel coordinates. Boxes and keypoint positions "
            "are still read. Keep this output in float16.",
            EdgepostWarning,
            stacklevel=2,
        )


def _too_coarse(layout: Layout, field: Field | None) -> TensorSpec | None:
    if field is None or field.activation == "sigmoid":
        return None
    spec = layout.tensors[field.tensor]
    return spec if spec.quantized and (spec.scale or 0) > _COARSEST_STEP else None
