"""Finishes raw heads as an ONNX file that holds its own layout."""

from __future__ import annotations

import json

from edgepost.convert.draft import Built, Draft
from edgepost.convert.graph import set_property
from edgepost.errors import BackendError
from edgepost.layout.metadata import LAYOUT_KEY
from edgepost.layout.storage import layout_to_data


def build_onnx(draft: Draft, symmetric: bool) -> Built:
    """It is quantized if there are pictures to calibrate on."""
    if draft.pictures.files:
        try:  # only now, as an install made for rknn-toolkit2 may not suit it
            from edgepost.convert.quantizing import quantize
        except (AttributeError, ImportError) as error:
            raise BackendError(
                f"ONNX Runtime's quantizer does not load ({error!r}). Run: pip install "
                "--upgrade onnx onnxruntime ml_dtypes"
            ) from None
        quantize(draft, symmetric)
        draft = draft.run()
    layout = draft.outputs[0].fit(draft.layout)
    set_property(draft.model, LAYOUT_KEY, json.dumps(layout_to_data(layout)))
    return Built(draft.save(), "the int8 model", draft.outputs)
