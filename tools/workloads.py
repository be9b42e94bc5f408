"""Real models' outputs, recast as other exports and other scenes would give them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from edgepost import Detector, Layout, Letterbox, Packing, TensorSpec
from edgepost.bench.turns import more_than_a_cache
from edgepost.layout.hints import Hints
from edgepost.layout.model import Field
from edgepost.layout.plan import activate
from edgepost.sources.listing import list_pictures, list_recordings
from edgepost.sources.pictures import read_picture
from edgepost.sources.recordings import Recording, read_recording, write_recording
from edgepost.types import Array

_CHANNEL_BLOCKS = {"NC1HWC2": 16, "CHW32": 32}
_RAREST_COCO_CLASS = 78


@dataclass(frozen=True)
class Workload:
    """Each frame is the outputs of one call. A batch shares its letterbox."""

    layout: Layout
    frames: Sequence[Sequence[Array]]
    letterboxes: Sequence[Letterbox]

    @classmethod
    def read(cls, folder: Path) -> Workload:
        takes = [read_recording(path) for path, _ in list_recordings([folder])]
        first = takes[0]
        size = first.letterbox.input_size
        layout = Hints().settle(first.specs, size, first.outputs, first.layout)
        return cls(layout, [t.outputs for t in takes], [t.letterbox for t in takes])

    def first(self, count: int) -> Workload:
        return Workload(self.layout, self.frames[:count], self.letterboxes[:count])

    def beyond_caches(self) -> Workload:
        frames = more_than_a_cache(self.frames)
        repeats = len(frames) // len(self.frames)
        return Workload(self.layout, frames, [*self.letterboxes] * repeats)

    def batched(self, size: int) -> Workload:
        """Batches overlap, so that there are several even of few frames."""
        starts = range(0, len(self.frames), max(size // 4, 1))
        twice = [*self.frames] * 2
        frames = [[*map(np.vstack, zip(*twice[at : at + size]))] for at in starts]
        return Workload(self.layout, frames, [self.letterboxes[at] for at in starts])

    def typed(self, dtype: str) -> Workload:
        """Quantizes as an NPU compiler does, but spares tensors of pixels."""
        specs, columns = [], []
        for spec, *tensors in zip(self.layout.tensors, *self.frames):
            tensors = [*map(spec.dequantize, tensors)]
            low, high = min(0, *map(np.min, tensors)), max(map(np.max, tensors))
            if "float" in dtype or high > 100:
                spec = replace(spec, dtype=dtype if "float" in dtype else "float16")
            else:
                scale = (high - low) / 255
                zero = np.iinfo(dtype).min - round(low / scale)
                spec = replace(spec, dtype=dtype, scale=scale, zero_point=zero)
            specs.append(spec)
            columns.append([_stored(spec, tensor) for tensor in tensors])
        layout = replace(self.layout, tensors=tuple(specs))
        return Workload(layout, [*map(list, zip(*columns))], self.letterboxes)

    def ordered(self, order: str) -> Workload:
        """Stores NCHW maps as NHWC, or with their channels in blocks."""
        block = _CHANNEL_BLOCKS.get(order)

        def described(spec: TensorSpec) -> TensorSpec:
            if block:
                return replace(spec, packing=Packing(channel_block=block))
            shape = (spec.shape[0], *spec.shape[2:], spec.shape[1])
            return replace(spec, shape=shape, axes="nhwc")

        def arranged(tensor: Array) -> Array:
            if block:
                spare = [(0, 0), (0, -tensor.shape[1] % block), (0, 0), (0, 0)]
                shape = len(tensor), -1, block, *tensor.shape[2:]
                tensor = np.pad(tensor, spare).reshape(shape)
            return np.ascontiguousarray(np.moveaxis(tensor, -3, -1))

        specs = tuple(map(described, self.layout.tensors))
        frames = [[*map(arranged, frame)] for frame in self.frames]
        return Workload(replace(self.layout, tensors=specs), frames, self.letterboxes)

    def with_classes(self, count: int) -> Workload:
        """Keeps COCO's first classes, or adds copies of one that hardly ever shows."""
        layout = self.layout
        own, anchors = len(layout.names), layout.levels[0].boxes_per_cell
        classes = np.arange(count)
        classes[own:] = _RAREST_COCO_CLASS
        specs, picks = [*layout.tensors], {}
        for field in (level.classes for level in layout.levels):
            spec = layout.tensors[field.tensor]
            of_anchor = np.r_[: field.channel, field.channel + classes]
            pick = np.add.outer(np.arange(anchors) * field.anchor_step, of_anchor)
            shape = spec.shape[0], pick.size, *spec.shape[2:]
            specs[field.tensor], picks[field.tensor] = replace(spec, shape=shape), pick

        def resized(role: str, field: Field) -> Field:
            step = field.anchor_step and field.anchor_step + count - own
            size = count if role == "classes" else field.count
            return replace(field, count=size, anchor_step=step)

        layout = replace(
            layout,
            tensors=tuple(specs),
            levels=layout.with_fields(resized),
            names=tuple(map(str, range(count))),
        )
        frames = [
            [x.take(picks[i].ravel(), 1) if i in picks else x for i, x in enumerate(f)]
            for f in self.frames
        ]
        return Workload(layout, frames, self.letterboxes)

    def emptied(self) -> Workload:
        return self.edited(lambda role, values: values if role == "box" else 0)

    def flooded(self, jammed: bool = False) -> Workload:
        """Lights every cell, with a random score and class.

        Boxes stay as they are, and `max_det` ends the work early. If `jammed`, they
        are large and of one class, so that few survive and every one must be tested.
        """
        random = np.random.default_rng(0)

        def edit(role: str, values: Array) -> Array:
            if role == "box":
                if jammed and self.layout.levels[0].anchors:
                    values[:, 2:] = 0.999
                elif jammed:  # the last of each side's bins
                    values[:] = 0
                    values[:, values.shape[1] // 4 - 1 :: values.shape[1] // 4] = 20
                return values
            scores = random.uniform(0.6, 1, values[:, :1].shape)
            count = 1 if jammed else values.shape[1]
            lit = random.integers(count, size=scores.shape)
            return scores * (np.arange(values.shape[1])[:, None, None] == lit)

        return self.edited(edit)

    def edited(self, edit: Callable[[str, Array], Array | float]) -> Workload:
        """`edit` gets a field's activated values as (anchor, channel, row, column)."""
        frames = [[tensor.copy() for tensor in frame] for frame in self.frames]
        fields = [
            (role, field, level.boxes_per_cell)
            for level in self.layout.levels
            for role, field in level.fields.items()
            if role in ("box", "objectness", "classes")
        ]
        for frame in frames:
            for role, field, anchors in fields:
                spec, tensor = self.layout.tensors[field.tensor], frame[field.tensor]
                planes = tensor.reshape(anchors, -1, *tensor.shape[2:])
                planes = planes[:, field.channel :][:, : field.count]
                values = edit(role, activate(spec.dequantize(planes), field.activation))
                if field.activation == "sigmoid":
                    values = -np.log(1 / np.clip(values, 1e-6, 1 - 1e-6) - 1)
                planes[:] = _stored(spec, np.asarray(values))
        return replace(self, frames=frames)


def record(model: Path, size: int | None, pictures: Path, folder: Path) -> None:
    """Records the pictures mirrored: the code was tuned on them as they are."""
    with Detector(model, "cpu", imgsz=size and (size, size), check=False) as detector:
        for path, _ in list_pictures([pictures]):
            trace = detector.trace(read_picture(path)[:, ::-1].copy())
            specs = tuple(
                replace(spec, axes=settled.axes)
                for spec, settled in zip(trace.specs, detector.layout.tensors)
            )
            take = Recording(specs, trace.outputs, trace.letterbox, detector.layout)
            write_recording(take, folder / path.name)


def _stored(spec: TensorSpec, values: Array) -> Array:
    if spec.quantized:
        codes = np.round(values / spec.scale + spec.zero_point)
        values = codes.clip(*spec.codes()[[0, -1]])
    return values.astype(spec.dtype)
