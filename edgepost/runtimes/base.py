"""The contract between the Detector and a runtime."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Sequence

import numpy as np

from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Feed
from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array


class Runtime(ABC):
    """A loaded model.

    Attributes:
        fixed_size: The input's height and width; None for a side that is dynamic.
        metadata: What the model says of itself.
    """

    fixed_size: tuple[int | None, int | None]
    metadata: Metadata

    @abstractmethod
    def preprocess(self, bgr: Array, feed: Feed) -> Array:
        """Turns a letterboxed picture into the model's input."""

    @abstractmethod
    def infer(self, tensor: Array) -> list[Array]:
        """Runs the model on one image, and returns its raw outputs."""

    @abstractmethod
    def describe(self, outputs: Sequence[Array]) -> list[TensorSpec]:
        """Returns the specs of what `infer` returned."""

    @abstractmethod
    def close(self) -> None:
        """Unloads the model."""


def network_input(bgr: Array, feed: Feed, dtype: str, planar: bool) -> Array:
    """Returns a batch of one picture. Bytes stay 0..255, whatever the feed's white."""
    pixels = bgr[None, ..., ::-1] if feed.colour_order == "rgb" else bgr[None]
    tensor: Array = np.ascontiguousarray(
        pixels.transpose(0, 3, 1, 2) if planar else pixels
    )
    if dtype == "uint8":
        return tensor
    tensor = tensor / np.float32(255 / feed.white)
    return tensor.astype(dtype, copy=False)
