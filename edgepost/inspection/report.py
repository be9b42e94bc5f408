"""Writes an inquiry up, as plain data and as text."""

from __future__ import annotations

import textwrap
from typing import Any, Callable, Iterator

import numpy as np

from edgepost.inspection.channels import channel_map
from edgepost.inspection.inquiry import Inquiry
from edgepost.inspection.reasons import conclusions
from edgepost.inspection.table import aligned
from edgepost.layout.storage import layout_to_data
from edgepost.layout.tensors import TensorSpec

_WIDTH = 100
_TOPIC_WIDTH = 17
_HEADER = ("name", "shape", "dtype", "order", "scale", "zero point", "range")


def report(inquiry: Inquiry, reword: Callable[[str], str]) -> dict[str, Any]:
    """Returns what `--json` prints. `reword` turns keywords into options."""
    subject, layout = inquiry.subject, inquiry.layout
    fit = inquiry.anchors and inquiry.anchors.fit
    evidence = conclusions(inquiry, layout) if layout else ()
    return {
        "file": str(subject.path),
        "facts": subject.facts,
        "tensors": [*map(_tensor, layout.tensors if layout else subject.specs)],
        "layout": layout and layout_to_data(layout),
        "evidence": [conclusion._asdict() for conclusion in evidence],
        "channels": channel_map(layout) if layout else [],
        "fitted_anchors": fit
        and [
            {"size": size.round(1).tolist(), "error": [*map(_finite, errors)]}
            for size, errors in zip(fit.fitted, fit.errors)
        ],
        "findings": [
            f._replace(message=reword(f.message), fix=reword(f.fix))._asdict()
            for f in inquiry.findings
        ],
    }


def as_text(data: dict[str, Any]) -> str:
    """The findings come last, where a terminal leaves them in view."""
    sections = {
        data["file"]: data["facts"],
        "Outputs": aligned([_HEADER, *map(_row, data["tensors"])], len(_HEADER)),
        "Layout": [line for each in data["evidence"] for line in _conclusion(**each)],
        "Channels": data["channels"],
        "Cell": data["cell"],
        "Findings": [line for each in data["findings"] for line in _finding(**each)]
        or ["None."],
        "To run it": [data["command"]] if data["command"] else [],
    }
    if not data["tensors"]:
        del sections["Outputs"]
    return "\n\n".join(
        "\n".join([title, *(f"  {_printable(line)}".rstrip() for line in lines)])
        for title, lines in sections.items()
        if lines or title == data["file"]
    )


def _tensor(spec: TensorSpec) -> dict[str, Any]:
    known = spec.quantized and None not in (spec.scale, spec.zero_point)
    with np.errstate(all="ignore"):
        ends: Any = spec.dequantize(spec.codes()[[0, -1]]) if known else []
    return {
        "name": spec.name,
        "shape": spec.shape,
        "dtype": spec.dtype,
        "scale": _finite(spec.scale) if spec.quantized else None,
        "zero_point": _finite(spec.zero_point) if spec.quantized else None,
        "axes": spec.axes,
        "packing": spec.packing and vars(spec.packing),
        "range": [*map(_finite, ends)] or None,
    }


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if value is None or isinstance(value, int):
        return value
    return float(value) if np.isfinite(value) else None


def _row(tensor: dict[str, Any]) -> list[str]:
    def number(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:.{digits}g}"

    return [
        tensor["name"],
        "x".join(map(str, tensor["shape"])),
        tensor["dtype"],
        (tensor["axes"] or "?").upper() + ", packed" * bool(tensor["packing"]),
        number(tensor["scale"], 6),
        number(tensor["zero_point"], 6),
        " to ".join(number(end, 4) for end in tensor["range"] or [None]),
    ]


def _conclusion(topic: str, value: str, evidence: str) -> Iterator[str]:
    for line in value.splitlines():
        yield topic.ljust(_TOPIC_WIDTH) + line
        topic = ""
    yield from _wrapped(f"({evidence})", _TOPIC_WIDTH)


def _finding(code: str, severity: str, message: str, fix: str) -> list[str]:
    return [f"{severity}: {code}", *_wrapped(message, 2), *_wrapped(f"Fix: {fix}", 2)]


def _wrapped(text: str, indent: int) -> list[str]:
    lines = textwrap.wrap(
        text, _WIDTH - 2 - indent, break_long_words=False, break_on_hyphens=False
    )
    return [" " * indent + line for line in lines]


def _printable(line: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
