"""The contract between the workers and a runtime.

A runtime's module has `load(model, settings, cleanup)`, which returns a Runtime for
each worker and keeps them loaded until the ExitStack `cleanup` closes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Iterable

import numpy as np

from edgepost.errors import Finding
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Feed, Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.settings import MAX_BATCH
from edgepost.runtimes.sizing import Sizes
from edgepost.types import Array


class Runtime(ABC):
    """A loaded model, for one worker.

    Attributes:
        description: What runs the model, for people to read.
        sizes: The input sizes that it takes.
        batches: The numbers of images that it takes in one run.
        metadata: What the model says of itself.
    """

    description: str
    sizes: Sizes
    batches = range(1, 2)
    metadata: Metadata

    @abstractmethod
    def describe(self) -> list[TensorSpec]:
        """Returns the specs of the last run's outputs."""

    def findings(self, layout: Layout) -> Iterable[Finding]:
        """Returns what the model's file shows to be wrong, given its layout."""
        return ()


class HostRuntime(Runtime):
    """Takes and gives arrays in host memory."""

    @abstractmethod
    def preprocess(self, pixels: Array, feed: Feed) -> Array:
        """Turns a letterboxed picture into a batch of one. Any thread may call it."""

    @abstractmethod
    def infer(self, tensor: Array, slot: int) -> list[Array]:
        """Runs the model in slot 0 or 1, and lends the outputs until its next run."""


def batches_of(fixed: int | None) -> range:
    """Returns the batch sizes that an axis allows; None is a dynamic one."""
    return range(fixed or 1, (fixed or MAX_BATCH) + 1)


def network_input(pixels: Array, feed: Feed, dtype: str, planar: bool) -> Array:
    """Returns a batch of one picture. Bytes stay 0..255, whatever the feed's white."""
    tensor: Array = np.ascontiguousarray(
        pixels[None].transpose(0, 3, 1, 2) if planar else pixels[None]
    )
    if dtype == "uint8":
        return tensor
    tensor = tensor / np.float32(255 / feed.white)
    return tensor.astype(dtype, copy=False)
