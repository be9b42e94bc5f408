"""What a recogniser is given: the tensors, a sample, and what the user has said."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from edgepost.layout.names import Names
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Size


@dataclass(frozen=True)
class Evidence:
    """The arguments of `infer_layout`, which documents them."""

    specs: tuple[TensorSpec, ...]
    input_size: Size | None
    sample: Sequence[Any] | None
    family: str | None
    anchors: Sequence[Any] | None
    names: Names | None
    logits: bool | None
