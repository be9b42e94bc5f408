"""YOLOv5n on 48 real pictures. Only the confident cells are stored, to save room.

To store other frames: python -m tests.scenes FOLDER_OF_RECORDINGS
"""

import sys
from functools import lru_cache
from pathlib import Path

import numpy as np

from edgepost import Letterbox, TensorSpec
from edgepost.sources.recordings import Recording, read_recording, write_recording
from tests.recorded import DATA
from tests.synthetic import V5_ANCHORS

STORED = DATA / "confident_cells.npz"
V5 = np.array(V5_ANCHORS, float)
V7 = np.reshape(
    [12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401],
    V5.shape,
)
# As training on tall objects might leave them.
CUSTOM = V5 * np.reshape([1.0, 1.5, 1.4, 0.9, 0.8, 1.6] * 3, V5.shape)


def recordings(anchors=V5, margin=0):
    """Yields the frames as a model with these anchors would have given them.

    With `margin`, the pictures have black bars of so many input pixels all round.
    """
    stored = _stored()
    for frame, (*sizes, gain, left, top) in enumerate(stored["frames"]):
        picture, size = np.reshape(sizes, (2, 2)).astype(int).tolist()
        specs, outputs = [], []
        for level, (scale, zero_point) in enumerate(stored["quantization"]):
            shape = (1, 255, size[0] // 8 >> level, size[1] // 8 >> level)
            specs.append(TensorSpec(f"p{level}", shape, "int8", scale, zero_point))
            rows = stored["cells"][(stored["cells"][:, :2] == (frame, level)).all(1)]
            outputs.append(_head(specs[-1], rows[:, 2:], V5[level] / anchors[level]))
        picture = tuple(side + round(2 * margin / gain) for side in picture)
        box = Letterbox(picture, tuple(size), gain, left - margin, top - margin)
        yield Recording(tuple(specs), outputs, box, picture=f"{frame}.jpg")


def write(folder, frames):
    for number, frame in enumerate(frames):
        write_recording(frame, Path(folder) / f"{number}.npz")
    return folder


def _head(spec, rows, stretch):
    head = np.zeros((3, 85, *spec.shape[2:]), np.int8) + np.int8(spec.zero_point)
    head[:, 4:] = -128
    anchor, y, x, class_id, class_code = rows[:, :5].T
    codes = rows[:, 5:].astype(float)
    halves = np.sqrt(stretch[anchor]) / (1 + np.exp(-spec.dequantize(codes[:, 2:4])))
    halves = halves.clip(max=0.99)
    codes[:, 2:4] = np.log(halves / (1 - halves)) / spec.scale + spec.zero_point
    head[anchor, :5, y, x] = codes.round()
    head[anchor, 5 + class_id, y, x] = class_code
    return head.reshape(spec.shape)


@lru_cache(maxsize=None)
def _stored():
    return dict(np.load(STORED))


def _store(folder):
    frames, cells = [], []
    for frame, path in enumerate(sorted(folder.glob("*.npz"))):
        recording = read_recording(path)
        box = recording.letterbox
        sizes = *box.picture_size, *box.input_size
        frames.append([*sizes, box.gain, box.pad_left, box.pad_top])
        for level, (spec, head) in enumerate(zip(recording.specs, recording.outputs)):
            codes = head.reshape(3, 85, *head.shape[2:]).transpose(0, 2, 3, 1)
            chances = 1 / (1 + np.exp(-spec.dequantize(codes)))
            scores = chances[..., 4] * chances[..., 5:].max(axis=-1)
            for place in np.argwhere(scores > 0.2):
                row = codes[tuple(place)]
                best = row[5:].argmax(), row[5:].max()
                cells.append([frame, level, *place, *best, *row[:5]])
    np.savez_compressed(
        STORED,
        frames=frames,
        cells=np.array(cells, np.int16),
        quantization=[(spec.scale, spec.zero_point) for spec in recording.specs],
    )


if __name__ == "__main__":
    _store(Path(sys.argv[1]))
