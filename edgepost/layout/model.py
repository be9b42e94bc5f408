"""The Layout: an immutable statement of what each output value means."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Callable, Iterable, Tuple

import numpy as np

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.layout.codings import ANGLE_CODINGS, BOX_CODINGS, KEYPOINT_CODINGS
from edgepost.layout.geometry import Geometry
from edgepost.layout.tensors import TensorSpec
from edgepost.layout.validation import problems
from edgepost.types import Size

ACTIVATIONS = ("none", "sigmoid")
TASK_OF_ROLE = {"coefficients": "segment", "keypoints": "pose", "angle": "obb"}
TASKS = ("detect", *TASK_OF_ROLE.values())

Anchors = Tuple[Tuple[float, float], ...]


@dataclass(frozen=True)
class Field:
    """A run of channels that holds one thing for every cell of a level.

    A flat tensor that several levels use holds their cells by rising stride.

    Attributes:
        tensor: Index into the layout's tensors.
        channel: The first channel, for the first anchor.
        count: The number of channels.
        anchor_step: Channels from one anchor to the next; 0 if anchors have an axis.
        activation: What the graph has left undone: "sigmoid" or "none".
    """

    tensor: int
    channel: int
    count: int
    anchor_step: int = 0
    activation: str = "none"

    def __post_init__(self) -> None:
        for name in ("tensor", "channel", "count", "anchor_step"):
            checks.whole_number(f"A field's {name}", getattr(self, name), 0)
        checks.choice("A field's activation", self.activation, ACTIVATIONS)


@dataclass(frozen=True)
class Level:
    """One grid of cells, `stride` input pixels apart, with a box per anchor.

    Decoded boxes need no grid: they are one level of rows, whose stride is None.

    Attributes:
        stride: Input pixels from one cell to the next.
        box: Four values, or four runs of bins.
        classes: A score per class; or the row's one score, beside `class_id`.
        anchors: Widths and heights in input pixels, for the anchor coding.
        objectness: Multiplies the class scores.
        score_sum: Never read: under its own scale it is no bound on the scores.
        class_id: The class that the graph has picked.
        row_count: How many of the rows are in use.
        angle: Turns the box about its centre.
        keypoints: x, y and perhaps a confidence for each; the activation is the
            confidence's.
        coefficients: The weights of the mask prototypes.
    """

    stride: int | None
    box: Field
    classes: Field
    anchors: Anchors = ()
    objectness: Field | None = None
    score_sum: Field | None = None
    class_id: Field | None = None
    row_count: Field | None = None
    angle: Field | None = None
    keypoints: Field | None = None
    coefficients: Field | None = None

    def __post_init__(self) -> None:
        if self.stride is not None:
            checks.whole_number("A level's stride", self.stride, 1, checks.MAX_SIDE)
        has_none = isinstance(self.anchors, (tuple, list)) and not self.anchors
        anchors = () if has_none else anchor_pairs(self.anchors)
        object.__setattr__(self, "anchors", anchors)

    @property
    def fields(self) -> dict[str, Field]:
        """The fields that this level has, by role."""
        return {k: v for k, v in vars(self).items() if isinstance(v, Field)}

    @property
    def boxes_per_cell(self) -> int:
        return len(self.anchors) or 1


@dataclass(frozen=True)
class Prototypes:
    """The tensor whose channels are mixed into masks, and its stride."""

    tensor: int
    stride: int

    def __post_init__(self) -> None:
        checks.whole_number("The prototypes' tensor", self.tensor, 0)
        checks.whole_number("The prototypes' stride", self.stride, 1, checks.MAX_SIDE)


@dataclass(frozen=True)
class Feed:
    """How the network wants its pictures.

    Attributes:
        white: The value of a white pixel in a float input: 1 or 255.
        colour_order: "rgb" or "bgr".
        padding: "around" the picture, or "after" it: below and to the right.
        scale: What one code of an int8 input is worth.
    """

    white: int = 1
    colour_order: str = "rgb"
    padding: str = "around"
    scale: float | None = None

    def __post_init__(self) -> None:
        checks.whole_number("The feed's white", self.white, 1, 255)
        checks.choice("The feed's colour_order", self.colour_order, ("rgb", "bgr"))
        checks.choice("The feed's padding", self.padding, ("around", "after"))
        if self.scale is not None:
            checks.positive("The feed's scale", self.scale)


@dataclass(frozen=True)
class Layout:
    """What a model's outputs mean. `infer_layout` makes one.

    Attributes:
        family: The kind of model. Backends never look at this.
        tensors: The outputs in the order of a call, with their axes settled.
        input_size: The input that gives the shapes in `tensors`. Only boxes that
            are decoded to pixels can do without.
        levels: By rising stride.
        names: One name per class.
        box_coding: How a box field becomes corners.
        anchors_assumed: Whether the anchors are defaults that nobody confirmed.
        end2end: Whether the model gives each object one box, so that NMS is left out.
        prototypes: For segmentation.
        keypoint_shape: The number of keypoints, and 2 or 3 values for each.
        keypoint_coding: How a keypoints field becomes pixels.
        angle_coding: How an angle field becomes radians.
        feed: What the input wants.
    """

    family: str
    tensors: tuple[TensorSpec, ...]
    input_size: Size | None
    levels: tuple[Level, ...]
    names: tuple[str, ...]
    box_coding: str = "anchor"
    anchors_assumed: bool = False
    end2end: bool = False
    prototypes: Prototypes | None = None
    keypoint_shape: Size | None = None
    keypoint_coding: str | None = None
    angle_coding: str | None = None
    feed: Feed = Feed()

    def __post_init__(self) -> None:
        for name in ("input_size", "keypoint_shape"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.size(name, getattr(self, name)))
        checks.choice("box_coding", self.box_coding, tuple(BOX_CODINGS))
        checks.choice("end2end", self.end2end, (False, True))
        if self.levels and self.levels[0].keypoints:
            checks.choice("keypoint_coding", self.keypoint_coding, KEYPOINT_CODINGS)
        if self.levels and self.levels[0].angle:
            checks.choice("angle_coding", self.angle_coding, tuple(ANGLE_CODINGS))
        for spec in self.tensors:
            spec.check_readable()
        for problem in problems(self):
            raise LayoutError(f"The layout cannot be used: {problem}.")

    @property
    def task(self) -> str:
        """One of "detect", "segment", "pose" and "obb"."""
        return task_of(self.levels[0].fields)

    @property
    def has_keypoint_confidences(self) -> bool:
        return self.keypoint_shape is not None and self.keypoint_shape[1] == 3

    @property
    def needs_input_size(self) -> bool:
        """Whether anything in the outputs is not yet in pixels."""
        return (
            BOX_CODINGS[self.box_coding].unit != "pixel"
            or self.prototypes is not None
            or self.keypoint_coding == "normalised"
        )

    @cached_property
    def geometry(self) -> Geometry:
        """The grids that go with the shapes in `tensors`."""
        rows = self.tensors[self.levels[0].box.tensor].extent("p")
        return Geometry(self, self.input_size, rows or 0)

    def with_fields(self, change: Callable[[str, Field], Field]) -> tuple[Level, ...]:
        """Returns the levels with `change(role, field)` in place of each field."""
        return tuple(
            replace(level, **{k: change(k, v) for k, v in level.fields.items()})  # type: ignore[arg-type]
            for level in self.levels
        )


def task_of(roles: Iterable[str]) -> str:
    return next((TASK_OF_ROLE[r] for r in roles if r in TASK_OF_ROLE), "detect")


def anchor_pairs(anchors: object) -> Anchors:
    """Returns one level's anchors as pairs, from pairs or from w, h, w, h..."""
    try:
        sizes = np.array(anchors, float)
        valid = sizes.ndim == 1 or sizes.shape[1:] == (2,)
        pairs = sizes.reshape(-1, 2)
    except (TypeError, ValueError):
        valid = False
    if not (valid and pairs.size and ((pairs > 0) & (pairs <= checks.MAX_SIDE)).all()):
        raise LayoutError(
            f"The anchors of a level are {anchors!r}; expected pairs of width and "
            "height in input pixels, such as [(10, 13), (16, 30), (33, 23)]."
        )
    return tuple((width, height) for width, height in pairs.tolist())
