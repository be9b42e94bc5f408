"""Runs a model on letterboxed pictures, and decodes what it gives."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

from edgepost.detections import Detections
from edgepost.layout.hints import Hints
from edgepost.layout.model import Feed, Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.postprocessor import Postprocessor
from edgepost.runtimes.onnx import OnnxRuntime
from edgepost.types import Array, Size


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a model gave for one picture, which fills its whole batch."""

    specs: Sequence[TensorSpec]
    arrays: Sequence[Array]
    input_size: Size

    def fit(self, layout: Layout) -> Layout:
        """Returns the layout with these tensors' shapes, types and scales."""
        return Hints().settle(self.specs, self.input_size, self.arrays, layout)

    def decode(self, layout: Layout, **options: Any) -> Detections:
        with Postprocessor(layout, **options) as post:
            return post(self.arrays, self.input_size)[0]

    def values(self, index: int) -> Array:
        """Returns a tensor's real values."""
        return self.specs[index].dequantize(self.arrays[index])


def network_inputs(
    runtime: OnnxRuntime, pictures: Iterable[Array], feed: Feed
) -> Iterator[tuple[Array, Size]]:
    """Yields each picture as the model takes it, with its size."""
    for pixels in pictures:
        tensor = runtime.preprocess(pixels, feed).repeat(runtime.batches.start, axis=0)
        yield tensor, (pixels.shape[0], pixels.shape[1])


def run_onnx(model: Path, pictures: Iterable[Array], feed: Feed) -> Iterator[Outputs]:
    with closing(OnnxRuntime(model, 1)) as runtime:
        for tensor, size in network_inputs(runtime, pictures, feed):
            arrays = runtime.infer(tensor, 0)
            yield Outputs(runtime.describe(), arrays, size)
