"""A serialized engine, with all that is known of it beside its bytes."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from edgepost.files import accessing
from edgepost.layout.metadata import Metadata, metadata_of
from edgepost.runtimes.settings import Settings


@dataclass(frozen=True)
class SerializedEngine:
    """`scales` are those of the int8 outputs by name, which no engine holds."""

    model: Path
    data: bytes
    metadata: Metadata
    scales: Mapping[str, float]
    dla: int | None


def read_plan(model: Path, settings: Settings) -> SerializedEngine:
    """Reads a bare plan, or one that Ultralytics has prefixed with its metadata."""
    with accessing("read", model):
        properties, data = _split(model.read_bytes())
    dla = settings.dla
    if dla is None and str(properties.get("dla")) in ("0", "1"):
        dla = int(properties["dla"])
    # TensorRT has no zero points, so a scale beside one is another model's.
    scales = {
        spec.name: spec.scale
        for spec in (settings.layout.tensors if settings.layout else ())
        if spec.dtype == "int8" and spec.scale and not spec.zero_point
    }
    return SerializedEngine(model, data, metadata_of(model, properties), scales, dla)


def _split(data: bytes) -> tuple[dict[str, Any], bytes]:
    """A bare plan's first four letters read as a length far beyond its own."""
    end = 4 + int.from_bytes(data[:4], "little")
    if end <= len(data):
        with suppress(RecursionError, ValueError):
            properties = json.loads(data[4:end])
            if isinstance(properties, dict):
                return properties, data[end:]
    return {}, data
