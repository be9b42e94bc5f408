"""Tells what the graph has left undone, field by field, from ranges and data."""

from __future__ import annotations

from dataclasses import replace
from math import pi

import numpy as np

from edgepost.errors import FindingError, LayoutError
from edgepost.layout.codings import MAX_FRACTION, NORMALISED
from edgepost.layout.model import Layout
from edgepost.layout.tensors import describe
from edgepost.layout.trial import Trial

# Background scores lie below this as logits, so a calibrated range reaches it.
BACKGROUND_LOGIT = -4
# No logit, no distance in cells and no offset comes near this.
_MAX_RAW_VALUE = 100
# Keypoints in pixels lie all over the input, and offsets in cells around zero.
_MAX_TYPICAL_OFFSET = 8


class UndecidedError(FindingError):
    """Nothing contradicts a reading, but nothing tells how to finish it."""

    @classmethod
    def of(cls, message: str, fix: str) -> UndecidedError:
        return cls("ambiguous-layout", message, fix)


def with_activations(trial: Trial, logits: bool | None) -> Layout:
    """Returns the layout with each activation and unit settled.

    Raises:
        LayoutError: If the values contradict the layout, or `logits`.
    """
    layout = trial.layout
    sigmoid = {role: scores_are_logits(trial, logits) for role in _score_roles(trial)}
    changes = {}
    if trial.coding.unit == "anchor":
        sigmoid["box"] = boxes_are_logits(trial, sigmoid["classes"])
    elif trial.coding.decoded and _are_fractions(trial, "box"):
        changes["box_coding"] = NORMALISED.get(layout.box_coding, layout.box_coding)
        if not layout.input_size:
            raise UndecidedError.of(
                f"The boxes in {describe(trial.specs('box'))} are fractions of the "
                "input.",
                "Pass input_size=(height, width).",
            )
    if trial.has("angle"):
        changes["angle_coding"], sigmoid["angle"] = _angle_coding(trial)
    if trial.has("keypoints"):
        coding = _keypoint_coding(trial, "box_coding" in changes)
        changes["keypoint_coding"] = coding
        sigmoid["keypoints"] = coding == "offsets" and _confidences_are_logits(trial)
    levels = layout.with_fields(
        lambda role, field: (
            replace(field, activation="sigmoid") if sigmoid.get(role) else field
        )
    )
    return replace(layout, levels=levels, **changes)  # type: ignore[arg-type]


def scores_are_logits(trial: Trial, stated: bool | None) -> bool:
    """Judges objectness and classes together."""
    roles, specs = _score_roles(trial), describe(trial.specs("classes"))
    seen = {role: extremes for role in roles if (extremes := trial.seen(role))}
    outside = not all(trial.within_unit(*item) for item in seen.items())
    capacity, narrow = trial.capacity("classes"), trial.is_narrow("classes")
    if any(high > _MAX_RAW_VALUE for _, high in seen.values()):
        raise LayoutError(f"The scores in {specs} are as large as pixel coordinates.")
    if stated and not outside and (narrow or seen):
        raise FindingError(
            "activation-mismatch",
            f"{specs} hold probabilities, yet logits=True.",
            "Leave it out.",
        )
    if stated:
        return True
    if outside and (stated is False or narrow or trial.coding.decoded):
        reason = "the range is too narrow for logits" if narrow else "logits=False"
        if stated is None and not narrow:
            reason = "the boxes are decoded"
        fix = "Check the scales and zero points; pass logits=True if they are right."
        raise FindingError(
            "activation-mismatch",
            f"The scores in {specs} lie outside 0..1, yet {reason}.",
            "Leave it out." if stated is False else fix,
        )
    if seen or stated is False or trial.coding.decoded:
        return outside
    if trial.seen("box"):  # scores of exactly 0 throughout are no logits
        return False
    if capacity and (logits := _range_is_for_logits(trial, *capacity)) is not None:
        return logits
    raise UndecidedError.of(
        f"Nothing shows whether {specs} hold logits or probabilities.",
        "Pass the outputs for a real picture as sample=, or say logits=True or "
        "logits=False.",
    )


def boxes_are_logits(trial: Trial, scores_are: bool) -> bool:
    """For the anchor coding, whose boxes go through a sigmoid too."""
    return scores_are or not trial.within_unit("box", trial.seen("box") or (0, 0))


def holds_pixels(trial: Trial, role: str) -> bool:
    return (trial.extremes(role) or (0, 0))[1] > _MAX_RAW_VALUE


def _range_is_for_logits(trial: Trial, low: float, high: float) -> bool | None:
    """Raw boxes in the same tensor may explain a negative range as well."""
    shared = trial.specs("box") == trial.specs("classes")
    if low >= BACKGROUND_LOGIT or not shared or trial.coding.unit == "anchor":
        return low < BACKGROUND_LOGIT
    symmetric = abs(low + high) < 2 * trial.step("classes")
    return None if symmetric or low > 2 * BACKGROUND_LOGIT else True


def _score_roles(trial: Trial) -> list[str]:
    return [role for role in ("objectness", "classes") if trial.has(role)]


def _are_fractions(trial: Trial, role: str) -> bool:
    extremes = trial.extremes(role)
    return extremes is not None and extremes[1] <= MAX_FRACTION


def _angle_coding(trial: Trial) -> tuple[str, bool]:
    """Returns the coding, and whether the values are its logits."""
    if trial.coding.decoded:
        return "radians", False
    extremes = trial.extremes("angle")
    if extremes is None:
        raise UndecidedError.of(
            f"Nothing shows how {describe(trial.specs('angle'))} holds its angles.",
            "Pass the outputs for a real picture as sample=.",
        )
    if trial.within_unit("angle", extremes):
        return "fraction", False
    # YOLOv8's convolutions give logits, and YOLO26's radians, from -pi/4 on.
    if trial.coding.curve == "mean":
        per_level = len(trial.specs("angle")) > 1
        logits = per_level or extremes[0] < -pi / 4 - 2 * trial.step("angle")
    else:
        data = trial.data.get("angle")
        logits = data is not None and float(np.percentile(data.typical, 25)) < -pi / 4
    return ("fraction", True) if logits else ("radians", False)


def _keypoint_coding(trial: Trial, normalised_boxes: bool) -> str:
    """The family decides later which kind of offsets they are."""
    if trial.coding.decoded:
        fractions = normalised_boxes and _are_fractions(trial, "keypoints")
        return "normalised" if fractions else "pixels"
    if trial.seen("keypoints"):
        first_x = trial.data["keypoints"].typical[0]
        in_pixels = np.median(first_x) > _MAX_TYPICAL_OFFSET
    elif trial.capacity("keypoints"):
        in_pixels = holds_pixels(trial, "keypoints")
    else:
        in_pixels = len(trial.specs("keypoints")) < len(trial.specs("box"))
    return "pixels" if in_pixels else "offsets"


def _confidences_are_logits(trial: Trial) -> bool:
    seen = trial.seen_confidences()
    return seen is None or not trial.within_unit("keypoints", seen)
