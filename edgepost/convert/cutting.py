"""Cuts a stock export before its decode, and proves that nothing has changed."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from onnx import TensorProto, helper

from edgepost.convert.checking import StockRows
from edgepost.convert.draft import Draft
from edgepost.convert.ending import end_at_heads
from edgepost.convert.graph import end_at
from edgepost.convert.readings import readings
from edgepost.convert.running import run_onnx
from edgepost.convert.tracing import last_layers
from edgepost.errors import LayoutError
from edgepost.layout.tensors import describe


def cut(draft: Draft) -> tuple[Draft, int]:
    """Returns the cut model, and the number of predictions that were compared."""
    path, model, stock = draft.origin, draft.model, draft.layout
    sample = [draft.pictures.sample()]
    (decoded,) = run_onnx(path, sample, stock.feed)
    used = sorted({field.tensor for field in stock.levels[0].fields.values()})
    names = [*last_layers(model.graph, [stock.tensors[index].name for index in used])]
    if not names:
        raise _unknown(path, "no convolution comes before its outputs")
    names += [stock.tensors[stock.prototypes.tensor].name] if stock.prototypes else []
    declared = [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in names
    ]
    end_at(model.graph, declared)
    (raw,) = run_onnx(draft.save(), sample, stock.feed)

    possible = [*readings(stock, decoded, raw)]
    if not possible:
        raise _unknown(path, f"its last layers are {describe(raw.specs)}")
    rows = StockRows(stock, decoded)
    if possible[1:]:
        possible.sort(key=lambda layout: -rows.recur_in(layout, raw).sum())
    layout = end_at_heads(model.graph, possible[0])

    draft = replace(draft, layout=layout).run()
    same = rows.recur_in(layout, draft.outputs[0])
    if not len(same):
        raise _unknown(path, "all its scores are 0, so a cut could not be checked")
    if not same.all():
        found = f"its last layers give only {same.sum()} of {len(same)} of its boxes"
        raise _unknown(path, found)
    return draft, len(same)


def _unknown(path: Path, found: str) -> LayoutError:
    return LayoutError(
        f"{path} cannot be cut: {found}. Expected a stock float export of YOLOv5, v7, "
        "v8, v9, v10, 11 or 26. Export it so, or with raw heads, which need no cut."
    )
