"""Recognisers. Each proposes a Layout from the evidence, or returns None."""

from __future__ import annotations

from typing import Callable

from edgepost.layout.evidence import Evidence
from edgepost.layout.families import anchored
from edgepost.layout.model import Layout

RECOGNISERS: dict[str, Callable[[Evidence], Layout | None]] = {
    "yolov5": anchored.recognise,
    "yolov7": anchored.recognise,
}
