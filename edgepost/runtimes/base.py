"""The contract between the Detector and a runtime."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Sequence

from edgepost.layout.tensors import TensorSpec
from edgepost.types import Array


class Runtime(ABC):
    """A loaded model.

    Attributes:
        fixed_size: The input's height and width; None for a side that is dynamic.
        names: Class names from the model's metadata, if it has any.
    """

    fixed_size: tuple[int | None, int | None]
    names: tuple[str, ...]

    @abstractmethod
    def preprocess(self, bgr: Array) -> Array:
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
