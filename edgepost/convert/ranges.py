"""What quantized scores must be able to hold, whatever the calibration has seen.

A level that met no confident object in the pictures could otherwise never report one.
"""

from __future__ import annotations

from typing import Any

from edgepost.layout.model import Layout
from edgepost.runtimes.onnx_graph import producers

_SURE_LOGIT = 5.0  # a probability of 0.993


def score_ceilings(graph: Any, layout: Layout) -> dict[str, float]:
    """Returns the value that each tensor of scores, or of their logits, must reach."""
    nodes, ceilings = producers(graph), {}
    for level in layout.levels:
        for field in filter(None, [level.objectness, level.classes]):
            name = layout.tensors[field.tensor].name
            ceilings[name] = _SURE_LOGIT if field.activation == "sigmoid" else 1.0
            if nodes[name].op_type == "Sigmoid":
                ceilings[nodes[name].input[0]] = _SURE_LOGIT
    return ceilings
