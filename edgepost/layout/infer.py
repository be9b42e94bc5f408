"""From tensor specs, and a sample if there is one, to a Layout."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Iterable, Mapping, Sequence

from edgepost import checks
from edgepost.errors import EdgepostWarning, LayoutError
from edgepost.layout.activation import UndecidedError
from edgepost.layout.anchors import with_anchors
from edgepost.layout.choosing import choose
from edgepost.layout.codings import KEYPOINT_OFFSETS, NORMALISED
from edgepost.layout.duplicates import has_duplicates
from edgepost.layout.evidence import Evidence, Stated
from edgepost.layout.families import anchor_free, anchored, picked, stock, yolox
from edgepost.layout.families.proposal import Proposal
from edgepost.layout.families.traits import FAMILIES
from edgepost.layout.heads import find_heads
from edgepost.layout.metadata import Metadata, read_metadata
from edgepost.layout.model import Layout
from edgepost.layout.names import Names, read_names, renamed
from edgepost.layout.precision import lost_confidences
from edgepost.layout.sample import Sample
from edgepost.layout.tensors import TensorSpec, describe
from edgepost.layout.validation import MAX_TENSORS
from edgepost.types import PathLike, Size

RECOGNISERS = [
    module.recognise for module in (anchored, anchor_free, yolox, stock, picked)
]


def infer_layout(
    specs: Iterable[TensorSpec],
    input_size: Size | None = None,
    sample: Sequence[Any] | None = None,
    *,
    metadata: Metadata | Mapping[str, Any] | PathLike | None = None,
    names: Names | None = None,
    family: str | None = None,
    anchors: Iterable[Any] | None = None,
    task: str | None = None,
    box_coding: str | None = None,
    scores: str | None = None,
    keypoint_shape: Size | None = None,
    end2end: bool | None = None,
    logits: bool | None = None,
) -> Layout:
    """Works out what a model's outputs mean.

    Args:
        specs: The outputs, in the order in which calls will bring them.
        input_size: Height and width of the input that gives these shapes. Needed
            unless there are three grids, of strides 8, 16 and 32, or boxes in pixels.
        sample: The outputs for a picture, as host arrays. They settle what the specs
            leave open, and expose a wrong reading.
        metadata: Ultralytics' properties of the model, or its metadata.yaml.
        names: Class names: a list, an id-to-name mapping, or the path of a file.
        family: Such as "yolov7", "yolox" or "yolov10"; picks the default anchors,
            the input's range, and whether NMS applies.
        anchors: Per level, finest first: pairs of width and height in input pixels.
        task: "detect", "segment", "pose" or "obb".
        box_coding: Such as "distribution", "distances", "xywh" or "xyxyn".
        scores: "classes" alone, "objectness" and classes, or a score and a "class_id".
        keypoint_shape: The number of keypoints, and 2 or 3 values for each.
        end2end: Whether the model gives each object one box, and needs no NMS.
        logits: Whether the graph has left the scores' sigmoid undone.

    Raises:
        LayoutError: If no reading fits, or more than one does.
    """
    stated = Stated(
        family, anchors, task, box_coding, scores, keypoint_shape, end2end, logits
    )
    listed = None if names is None else read_names(names)
    evidence = Evidence(stated, listed, read_metadata(metadata))
    layout = infer_from(evidence, specs, input_size, sample)
    for finding in lost_confidences(layout):
        warnings.warn(str(finding), EdgepostWarning, stacklevel=2)
    return layout if listed is None else renamed(layout, listed, names)


def infer_from(
    evidence: Evidence,
    specs: Iterable[TensorSpec],
    input_size: Size | None,
    sample: Sequence[Any] | None,
) -> Layout:
    """Does the work of `infer_layout`, short of giving the user's names."""
    specs, stated = _checked(specs), evidence.stated
    if input_size is not None:
        input_size = checks.size("input_size", input_size)
    data = None if sample is None else Sample(sample)
    if evidence.metadata.task == "classify":
        raise LayoutError(
            "The model's metadata says that it classifies: it finds no boxes."
        )

    possible = [
        proposal
        for heads in find_heads(specs, input_size)
        for recognise in RECOGNISERS
        for proposal in recognise(heads, evidence)
    ]
    proposals = [proposal for proposal in possible if _agrees(proposal, stated)]
    if not proposals:
        if stated.anchors and any(p.heads.rows_per_cell > 1 for p in possible):
            raise LayoutError(
                f"The boxes in {describe(specs)} are decoded, with anchors that the "
                "graph holds. Leave anchors= out."
            )
        raise _no_reading(specs, input_size, stated)
    proposal, layout = choose(proposals, data, evidence)
    layout = _with_family(layout, proposal, data, evidence)
    layout = with_anchors(layout, evidence.anchors(len(layout.levels)))
    layout = _with_stated_unit(layout, stated, data)
    if proposal.class_count in (None, len(evidence.metadata.names)):
        layout = replace(layout, names=evidence.metadata.names or layout.names)
    return layout


def _checked(specs: Iterable[TensorSpec]) -> tuple[TensorSpec, ...]:
    specs = tuple(specs) if isinstance(specs, Iterable) else ()
    if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise LayoutError("specs must be a list of TensorSpec, one for each output.")
    if len(specs) > MAX_TENSORS:
        raise LayoutError(f"Found {len(specs)} outputs; the limit is {MAX_TENSORS}.")
    for spec in specs:
        spec.check_readable()
    return specs


def _agrees(proposal: Proposal, stated: Stated) -> bool:
    given = stated.given()
    if given.get("box_coding", "") == NORMALISED.get(proposal.box_coding):
        del given["box_coding"]
    return (
        stated.family in (None, *proposal.families)
        and (stated.anchors is None or bool(proposal.anchor_counts))
        and all(given.get(k, value) == value for k, value in proposal.options.items())
    )


def _no_reading(
    specs: Sequence[TensorSpec], input_size: Size | None, stated: Stated
) -> LayoutError:
    given = [
        f"{len(value)} level(s) of anchors"
        if name == "anchors"
        else f"{name}={value!r}"
        for name, value in stated.given().items()
    ]
    where = " at input size {}x{}".format(*input_size) if input_size else ""
    where += f" with {', '.join(given)}" if given else ""
    remedy = (
        "Check that the input size is (height, width)"
        if input_size
        else "Pass input_size=(height, width)"
    )
    if given:
        remedy += ", and leave out options that this export does not need"
    return LayoutError(
        f"No known layout fits {describe(specs)}{where}. {remedy}. Heads with other "
        "than 3 anchors per level need anchors=; docs/layouts.md lists what is read."
    )


def _with_family(
    layout: Layout, proposal: Proposal, sample: Sample | None, evidence: Evidence
) -> Layout:
    """Settles the family, and with it NMS, the feed and raw keypoints' coding."""
    stated, metadata = evidence.stated, evidence.metadata
    family, source = stated.family, "as stated"
    if not family and metadata.family in proposal.families:
        family, source = metadata.family, "the metadata says so"
    end2end, evidence.reasons["nms"] = _is_one_to_one(
        layout, proposal, sample, evidence
    )
    has_bins = layout.box_coding == "distribution"
    if not family and end2end and proposal.end2end is None:
        family = "yolov10" if has_bins else "yolo26"
        source = "it has such heads, one-to-one"
    if not family and sample and _objectness_is_one(layout, sample):
        family, source = "yolov6", "its objectness is 1 throughout"
    kin = ", ".join(proposal.families)
    evidence.reasons["family"] = source if family else f"such outputs come from {kin}"

    coding = layout.keypoint_coding
    if coding in KEYPOINT_OFFSETS:
        if not family and not has_bins:
            raise UndecidedError.of(
                f"The keypoints of {describe(layout.tensors)} can be read as YOLOv8's "
                "or as YOLO26's.",
                "Pass family='yolov8' or family='yolo26'.",
            )
        coding = FAMILIES[family or layout.family].keypoints
    family = family or layout.family
    feed = FAMILIES[family].feed
    return replace(
        layout, family=family, end2end=end2end, feed=feed, keypoint_coding=coding
    )


def _is_one_to_one(
    layout: Layout, proposal: Proposal, sample: Sample | None, evidence: Evidence
) -> tuple[bool, str]:
    """Returns the answer and its reason."""
    stated = evidence.stated
    if stated.end2end is not None:
        return stated.end2end, "as stated"
    if proposal.end2end is not None:
        return proposal.end2end, "as for all outputs of this form"
    if stated.family:
        return FAMILIES[stated.family].end2end, "as for the stated family"
    duplicates = has_duplicates(layout, sample) if sample else None
    if duplicates:
        return False, "confident cells have neighbours that agree with them"
    if evidence.metadata.end2end is not None:
        return evidence.metadata.end2end, "the metadata says so"
    if duplicates is False and layout.box_coding != "distribution":
        return True, "confident cells have no neighbours that agree with them"
    return False, "nothing tells, and it costs a one-to-one model little"


def _objectness_is_one(layout: Layout, sample: Sample) -> bool:
    """YOLOv6's stock tensor has the shape of YOLOX's, and wants another input."""
    if layout.family != "yolox" or layout.levels[0].stride:
        return False
    return bool(sample.fields(layout)["objectness"].low[0] > 0.99)


def _with_stated_unit(layout: Layout, stated: Stated, sample: Sample | None) -> Layout:
    """Pixels or fractions: the user's word holds unless the values deny it."""
    if stated.box_coding in (None, layout.box_coding):
        return layout
    in_pixels = layout.box_coding in NORMALISED
    if not in_pixels or (sample and sample.fields(layout)["box"].high.any()):
        raise LayoutError(
            f"The boxes in {describe(layout.tensors)} are {layout.box_coding}, yet "
            f"box_coding={stated.box_coding!r}. Leave it out."
        )
    keypoints = layout.keypoint_coding and "normalised"
    return replace(layout, box_coding=str(stated.box_coding), keypoint_coding=keypoints)
