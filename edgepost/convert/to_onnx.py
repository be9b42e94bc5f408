"""Finishes raw heads as an ONNX file that holds its own layout."""

from __future__ import annotations

import json

from edgepost.convert.draft import Built, Draft
from edgepost.convert.graph import set_property
from edgepost.layout.metadata import LAYOUT_KEY
from edgepost.layout.storage import layout_to_data


def build_onnx(draft: Draft, symmetric: bool) -> Built:
    """It is quantized if there are pictures to calibrate on."""
    if draft.pictures.files:
        # It needs packages that an install made for rknn-toolkit2 may lack.
        from edgepost.convert.quantizing import quantize

        quantize(draft, symmetric)
    outputs = draft.run()
    layout = outputs[0].fit(draft.layout)
    set_property(draft.model, LAYOUT_KEY, json.dumps(layout_to_data(layout)))
    return Built(draft.save(), "the int8 model", outputs)
