"""From tensor specs, and a sample if there is one, to a Layout."""

from __future__ import annotations

from typing import Any, Iterable, Sequence

from edgepost import checks
from edgepost.errors import LayoutError
from edgepost.layout.evidence import Evidence
from edgepost.layout.families import RECOGNISERS
from edgepost.layout.matching import check_sequence
from edgepost.layout.model import Layout
from edgepost.layout.names import Names
from edgepost.layout.tensors import TensorSpec, describe
from edgepost.types import Size


def infer_layout(
    specs: Iterable[TensorSpec],
    input_size: Size | None = None,
    sample: Sequence[Any] | None = None,
    *,
    family: str | None = None,
    anchors: Iterable[Any] | None = None,
    names: Names | None = None,
    logits: bool | None = None,
) -> Layout:
    """Works out what a model's outputs mean.

    Args:
        specs: The outputs, in the order in which calls will bring them.
        input_size: Height and width of the input that gives these shapes. Needed
            unless there are three grids, of strides 8, 16 and 32.
        sample: The outputs for any picture, as host arrays. They settle what the
            specs leave open, and expose a wrong reading.
        family: "yolov5" or "yolov7"; picks the default anchors.
        anchors: Per level, finest first: pairs of width and height in input pixels.
        names: Class names: a list, an id-to-name mapping, or the path of a file.
        logits: Whether the graph has left the sigmoid undone.

    Raises:
        LayoutError: If no reading fits, or more than one does.
    """
    specs = tuple(specs) if isinstance(specs, Iterable) else ()
    if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise LayoutError("specs must be a list of TensorSpec, one for each output.")
    for spec in specs:
        spec.check_readable()
    if input_size is not None:
        input_size = checks.size("input_size", input_size)
    if sample is not None:
        check_sequence(sample)
    if family is not None:
        checks.choice("family", family, tuple(RECOGNISERS))
    if anchors is not None:
        anchors = list(anchors) if isinstance(anchors, Iterable) else [anchors]

    evidence = Evidence(specs, input_size, sample, family, anchors, names, logits)
    recognisers = [RECOGNISERS[family]] if family else RECOGNISERS.values()
    for recognise in dict.fromkeys(recognisers):
        layout = recognise(evidence)
        if layout is not None:
            return layout
    at_size = f" at input size {input_size[0]}x{input_size[1]}" if input_size else ""
    raise LayoutError(
        f"No known layout fits {describe(specs)}{at_size}. Only YOLOv5 and YOLOv7 "
        "heads are supported: a tensor per level with anchors x (5 + classes) "
        "channels, cut before the box decode. If these are such heads, check that the "
        "input size is (height, width), and give anchors unless each level has 3."
    )
