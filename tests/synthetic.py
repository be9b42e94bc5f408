"""Makes YOLOv5 exports of any shape, type and memory order, with known real values."""

from dataclasses import dataclass

import numpy as np

from edgepost import Packing, TensorSpec, infer_layout
from tests import oracle

V5_ANCHORS = [
    [(10, 13), (16, 30), (33, 23)],
    [(30, 61), (62, 45), (59, 119)],
    [(116, 90), (156, 198), (373, 326)],
]
PACKINGS = {
    "nc1hwc2": Packing(channel_block=16, channel_align=32, plane_align=4),
    "chw32": Packing(channel_block=32),
    "padded rows": Packing(row_align=64),
    "hwc8": Packing(channel_align=8, row_align=2),
}
ORDERS = ["nchw", "nhwc", "nahwc", "nachw", "napc", "apc", *PACKINGS]


@dataclass
class Export:
    """`real` holds a (image, anchor, row, column, channel) array per level."""

    real: list
    outputs: list
    specs: list
    size: tuple
    strides: tuple
    anchors: list
    logits: bool

    def layout(self):
        return infer_layout(
            self.specs, self.size, anchors=self.anchors, logits=self.logits
        )

    def expected(self, image=0, **options):
        heads = [level[image] for level in self.real]
        return oracle.detect(heads, self.strides, self.anchors, self.logits, **options)


def random_export(
    seed=0,
    size=(64, 96),
    strides=(8, 16, 32),
    anchors=None,
    classes=3,
    batch=1,
    lit=0.2,
    steps=None,
    **encoding,
):
    """`lit` is the share of cells with an object; few `steps` make scores tie."""
    random = np.random.default_rng(seed)
    anchors = anchors or V5_ANCHORS
    levels = []
    for stride, sizes in zip(strides, anchors):
        grid = (-(-side // stride) for side in size)
        p = random.uniform(0.02, 0.98, (batch, len(sizes), *grid, 5 + classes))
        if steps:
            p[..., 4:] = (np.floor(p[..., 4:] * steps) + 0.5) / steps
        p[..., 4][random.random(p.shape[:4]) >= lit] = 1e-4
        levels.append(p)
    return encode(levels, size, strides, anchors, **encoding)


def planted_export(cells, size=(64, 64), classes=3, anchors=V5_ANCHORS, **encoding):
    """`cells` maps (level, anchor, row, column) to that cell's probabilities."""
    strides = (8, 16, 32)
    levels = [
        np.zeros((1, len(sizes), size[0] // s, size[1] // s, 5 + classes))
        for s, sizes in zip(strides, anchors)
    ]
    for (level, *place), values in cells.items():
        levels[level][(0, *place)] = values
    return encode(levels, size, strides, anchors, **{"dtype": "float32", **encoding})


def encode(
    levels,
    size,
    strides,
    anchors,
    dtype="int8",
    logits=False,
    order="nchw",
    places=None,
):
    """Stores probabilities as an exporter would; `dtype` may be a list, per level."""
    real, outputs, specs = [], [], []
    dtypes = [dtype] * len(levels) if isinstance(dtype, str) else dtype
    for index, (p, kind) in enumerate(zip(levels, dtypes)):
        values = np.log(p / (1 - p)) if logits else p
        scale = zero_point = None
        if "int8" in kind:
            lowest = np.iinfo(kind).min
            scale = np.float32(0.11 - index / 100 if logits else 1 / (255 + 9 * index))
            zero_point = lowest + (190 - 7 * index if logits else 0)
            raw = np.clip(np.round(values / scale) + zero_point, lowest, lowest + 255)
            raw = raw.astype(kind)
            real.append((raw.astype(np.float32) - zero_point) * scale)
        else:
            raw = values.astype(kind)
            real.append(raw.astype(np.float32))
        shape, memory = arrange(raw, order)
        packing = PACKINGS.get(order)
        outputs.append(memory)
        specs.append(
            TensorSpec(f"p{index}", shape, kind, scale, zero_point, None, packing)
        )
    places = places or range(len(levels))
    outputs, specs = ([items[place] for place in places] for items in (outputs, specs))
    return Export(real, outputs, specs, size, strides, anchors, logits)


def arrange(raw, order):
    """Returns the logical shape and the memory of a head in the given order."""
    n, a, h, w, c = raw.shape
    nchw = raw.transpose(0, 1, 4, 2, 3).reshape(n, a * c, h, w)
    nhwc = nchw.transpose(0, 2, 3, 1)
    if order == "nc1hwc2":
        cells = _pad(_pad(nchw.reshape(n, a * c, h * w), 2, 4), 1, 32)
        shape, memory = (
            nchw.shape,
            cells.reshape(n, -1, 16, cells.shape[2]).swapaxes(2, 3),
        )
    elif order == "chw32":
        blocks = _pad(nchw, 1, 32).reshape(n, -1, 32, h, w)
        shape, memory = nchw.shape, blocks.transpose(0, 1, 3, 4, 2)
    elif order == "padded rows":
        shape, memory = nchw.shape, _pad(nchw, 3, 64)
    elif order == "hwc8":
        shape, memory = nhwc.shape, _pad(_pad(nhwc, 3, 8), 2, 2)
    else:
        memory = {
            "nchw": nchw,
            "nhwc": nhwc,
            "nahwc": raw,
            "nachw": raw.transpose(0, 1, 4, 2, 3),
            "napc": raw.reshape(n, a, h * w, c),
            "apc": raw[0].reshape(a, h * w, c),
        }[order]
        shape = memory.shape
    return shape, np.ascontiguousarray(memory)


def _pad(array, axis, multiple):
    """Pads with the junk that does most harm: the top code, or NaN."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    junk = np.nan if array.dtype.kind == "f" else np.iinfo(array.dtype).max
    return np.pad(array, widths, constant_values=junk)
