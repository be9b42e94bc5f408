"""Stores anchor-free heads in each form that exporters use, with known real values."""

from dataclasses import dataclass

import numpy as np

from edgepost import TensorSpec
from tests.synthetic import PACKINGS, arrange

HEAD_FORMS = ["split", "fused", "flat extras", "rows", "columns"]
MAP_ORDERS = ["nchw", "nhwc", *PACKINGS]
_EXTRAS = {"angle", "keypoints", "coefficients"}


@dataclass
class Stored:
    """`levels` and `prototypes` are the real values that `outputs` now hold."""

    specs: list
    outputs: list
    levels: list
    prototypes: np.ndarray = None


def store(levels, form="split", order="nchw", dtype="float32", prototypes=None):
    """Each level maps roles to (image, channel, row, column); `dtype` may be a list."""
    stored = Stored([], [], [{} for _ in levels])
    for indices, roles, flat in _groups(len(levels), list(levels[0]), form):
        maps = [np.hstack([levels[i][role] for role in roles]) for i in indices]
        spec, codes, reals = _quantize(maps, _next_type(dtype, stored))
        ends = np.cumsum([levels[0][role].shape[1] for role in roles])
        for index, real in zip(indices, reals):
            stored.levels[index].update(zip(roles, np.split(real, ends[:-1], axis=1)))
        if flat:
            memory = np.dstack([x.reshape(*x.shape[:2], -1) for x in codes])
            memory = memory.swapaxes(1, 2) if "rows" in form else memory
            _append(stored, np.ascontiguousarray(memory), memory.shape, spec)
        else:
            _append_map(stored, codes[0], order, spec)
    if prototypes is not None:
        spec, (codes,), (stored.prototypes,) = _quantize(
            [prototypes], _next_type(dtype, stored)
        )
        _append_map(stored, codes, order, spec)
    return stored


def as_specs(outputs):
    return [TensorSpec(f"out{i}", x.shape, x.dtype) for i, x in enumerate(outputs)]


def _groups(count, roles, form):
    """Returns each tensor's levels and roles, and whether it is flat."""
    everywhere = range(count)
    if form == "split":
        return [([i], [role], False) for i in everywhere for role in roles]
    if form in ("rows", "columns"):
        return [(everywhere, roles, True)]
    if form.startswith("split "):
        return [(everywhere, [role], True) for role in roles]
    apart = [role for role in roles if role in _EXTRAS and form == "flat extras"]
    fused = [([i], [r for r in roles if r not in apart], False) for i in everywhere]
    return fused + [(everywhere, [role], True) for role in apart]


def _next_type(dtype, stored):
    return dtype if isinstance(dtype, str) else dtype[len(stored.specs) % len(dtype)]


def _quantize(maps, dtype):
    if "int8" not in dtype:
        codes = [values.astype(dtype) for values in maps]
        return {"dtype": dtype}, codes, [x.astype(np.float32) for x in codes]
    low = min(0, *(values.min() for values in maps))
    high = max(1e-3, *(values.max() for values in maps))
    scale, limits = np.float32((high - low) / 255), np.iinfo(dtype)
    zero = int(limits.min - round(low / scale))
    codes = [
        np.clip(np.round(x / scale) + zero, limits.min, limits.max).astype(dtype)
        for x in maps
    ]
    reals = [(x.astype(np.float32) - zero) * scale for x in codes]
    return {"dtype": dtype, "scale": scale, "zero_point": zero}, codes, reals


def _append_map(stored, codes, order, spec):
    shape, memory = arrange(codes.transpose(0, 2, 3, 1)[:, None], order)
    _append(stored, memory, shape, {**spec, "packing": PACKINGS.get(order)})


def _append(stored, memory, shape, spec):
    stored.specs.append(TensorSpec(f"out{len(stored.specs)}", shape, **spec))
    stored.outputs.append(memory)
