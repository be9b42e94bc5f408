"""The contract between the workers and a runtime.

A runtime's module has `load(model, settings, cleanup)`, which returns a Runtime for
each worker and keeps them loaded until the ExitStack `cleanup` closes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Iterable

from edgepost.errors import Finding
from edgepost.frames import Frame
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Feed, Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.letterbox import Letterbox
from edgepost.runtimes.inputs import InputBuffer, InputForm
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
    """Takes and gives arrays in host memory. `input_form` is what `infer` takes."""

    input_form: InputForm

    def preprocess(self, pixels: Array, feed: Feed) -> Array:
        """Turns a picture, letterboxed for this feed, into a new batch of one."""
        frame = Frame.of(pixels, feed.colour_order)
        buffer = InputBuffer(self.input_form, 1, frame.size)
        buffer.fill(0, frame, Letterbox.fit(frame.size, frame.size), feed)
        return buffer.tensor

    @abstractmethod
    def infer(self, tensor: Array, slot: int) -> list[Array]:
        """Runs the model in slot 0 or 1, and lends the outputs until its next run."""


def batches_of(fixed: int | None) -> range:
    """Returns the batch sizes that an axis allows; None is a dynamic one."""
    return range(fixed or 1, (fixed or MAX_BATCH) + 1)
