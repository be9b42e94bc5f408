"""Gives a cut graph its outputs: a tensor for each thing that needs its own scale."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from edgepost.convert.graph import add_constant, add_node, end_at, rename
from edgepost.layout.model import Field, Layout, Level
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.onnx_graph import picture_input, shape_of

_ANCHOR_BLOCK = ("box", "objectness", "classes")


def end_at_heads(graph: Any, raw: Layout) -> Layout:
    """Takes the layout of the last layers, and returns that of the new outputs."""
    specs: list[TensorSpec] = []
    strides, levels = [], []
    for level in raw.levels:
        fields: dict[str, Any] = {}
        for group in _groups(level):
            role, first = next(iter(group.items()))
            name = f"{'head' if len(group) > 1 else role}_{level.stride}"
            width = sum(field.count for field in group.values())
            spec = raw.tensors[first.tensor]
            channels = width * level.boxes_per_cell
            tensor = spec.name
            if channels < spec.channels:
                tensor = _runs(graph, tensor, name, level, first, width)
            # Of a keypoint's values, only the confidence owes the sigmoid.
            activated = first.activation == "sigmoid" and role != "keypoints"
            if activated:
                add_node(graph, "Sigmoid", [tensor], name)
            else:
                rename(graph, tensor, name)
            for role, field in group.items():
                fields[role] = Field(
                    len(specs),
                    field.channel - first.channel,
                    field.count,
                    width if level.anchors else 0,
                    "none" if activated else field.activation,
                )
            shape = (spec.shape[0], channels, *spec.shape[2:])
            specs.append(replace(spec, name=name, shape=shape))
            strides.append(level.stride or 0)
        levels.append(replace(level, **fields))
    if masks := raw.prototypes:
        rename(graph, raw.tensors[masks.tensor].name, "prototypes")
        specs.append(replace(raw.tensors[masks.tensor], name="prototypes"))
        strides.append(masks.stride)
        masks = replace(masks, tensor=len(specs) - 1)
    end_at(graph, [_declared(graph, *each) for each in zip(specs, strides)])
    return replace(raw, tensors=tuple(specs), levels=tuple(levels), prototypes=masks)


def _groups(level: Level) -> list[dict[str, Field]]:
    """An anchor's box and scores are all probabilities, so they share a tensor."""
    together = _ANCHOR_BLOCK if level.anchors else ()
    block = {role: level.fields[role] for role in together}
    alone = [{k: v} for k, v in level.fields.items() if k not in together]
    return [block, *alone] if block else alone


def _runs(
    graph: Any, tensor: str, name: str, level: Level, first: Field, width: int
) -> str:
    """Joins the same run of channels of every anchor."""
    runs = []
    for anchor in range(level.boxes_per_cell):
        start = first.channel + anchor * first.anchor_step
        operands = [
            add_constant(graph, f"{name}/{anchor}/{key}", np.array([value], np.int64))
            for key, value in {"start": start, "end": start + width, "axis": 1}.items()
        ]
        runs.append(add_node(graph, "Slice", [tensor, *operands], f"{name}/{anchor}"))
    return add_node(graph, "Concat", runs, f"{name}/joined", axis=1)


def _declared(graph: Any, spec: TensorSpec, stride: int) -> Any:
    """An axis is dynamic where the input's is."""
    batch, *sides = map(bool, shape_of(picture_input(graph)))
    fixed = [batch, True, all(sides), all(sides)]
    names = ["batch", "", f"rows_{stride}", f"columns_{stride}"]
    shape = [n if known else name for n, known, name in zip(spec.shape, fixed, names)]
    return helper.make_tensor_value_info(spec.name, TensorProto.FLOAT, shape)
