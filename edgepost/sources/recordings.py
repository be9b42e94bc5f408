"""Recordings: one frame's raw outputs in STEM.npz, described by STEM.json."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Sequence

import numpy as np

from edgepost import checks
from edgepost.documents import check_version, parse_json
from edgepost.errors import EdgepostError, InputError
from edgepost.files import accessing, read_text
from edgepost.layout.model import Layout
from edgepost.layout.storage import layout_from_data, layout_to_data
from edgepost.layout.tensors import ELEMENT_TYPES, Packing, TensorSpec
from edgepost.letterbox import MAX_PICTURE_SIDE, Letterbox
from edgepost.sources.arrays import read_npz
from edgepost.types import Array

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Recording:
    """One frame's outputs. `model` and `picture` are file names, for reference."""

    specs: tuple[TensorSpec, ...]
    outputs: list[Array]
    letterbox: Letterbox
    layout: Layout | None = None
    model: str | None = None
    picture: str | None = None

    @property
    def model_key(self) -> object:
        """Equal for the frames of one model, at any input size."""
        tensors = ((s.name, s.dtype, s.scale, s.zero_point) for s in self.specs)
        return str(self.model), *tensors


def read_recording(path: Path) -> Recording:
    """Reads the pair of files that `path` is one of."""
    described = path.with_suffix(".json")
    try:
        data = parse_json(read_text(described))
        check_version(data["version"], FORMAT_VERSION, str(described))
        keys = [str(output["key"]) for output in data["outputs"]]
        specs = tuple(_spec(output) for output in data["outputs"])
        letterbox = _letterbox(data)
    except InputError:
        raise
    except (EdgepostError, KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error} key" if isinstance(error, KeyError) else error
        raise InputError(
            f"{described} does not describe a recording: {str(cause).rstrip('.')}. "
            "Copy or record it again."
        ) from None
    stored, model, picture = map(data.get, ("layout", "model", "image"))
    return Recording(
        specs,
        _read_tensors(path.with_suffix(".npz"), keys, specs),
        letterbox,
        None if stored is None else layout_from_data(stored, str(described)),
        model if isinstance(model, str) else None,
        Path(picture).name if isinstance(picture, str) else None,
    )


def write_recording(recording: Recording, path: Path) -> None:
    """Writes the pair of files that `path` is one of."""
    box, layout = recording.letterbox, recording.layout
    tensors = {f"out{index}": array for index, array in enumerate(recording.outputs)}
    data = {
        "version": FORMAT_VERSION,
        "model": recording.model,
        "image": recording.picture,
        "image_hw": box.picture_size,
        "input_hw": box.input_size,
        "letterbox": {
            "gain": box.gain,
            "pad_left": box.pad_left,
            "pad_top": box.pad_top,
        },
        "outputs": [
            {"key": key, **asdict(spec)} for key, spec in zip(tensors, recording.specs)
        ],
        "layout": layout and layout_to_data(layout),
    }
    with accessing("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A signal or a full disk then leaves no half of a recording.
        with TemporaryDirectory(prefix=".edgepost-", dir=path.parent) as folder:
            np.savez_compressed(Path(folder, "take.npz"), **tensors)  # type: ignore[arg-type]
            Path(folder, "take.json").write_text(json.dumps(data), encoding="utf-8")
            for staged in sorted(Path(folder).iterdir()):
                staged.replace(path.with_suffix(staged.suffix))


def _spec(output: Any) -> TensorSpec:
    name, packing = output["name"], output.get("packing")
    checks.choice(f"the dtype of {name!r}", output["dtype"], ELEMENT_TYPES)
    return TensorSpec(
        name,
        output["shape"],
        output["dtype"],
        output.get("scale"),
        output.get("zero_point"),
        output.get("axes"),
        packing and Packing(**packing),
    )


def _letterbox(data: Any) -> Letterbox:
    gain, left, top = (
        float(data["letterbox"][k]) for k in ("gain", "pad_left", "pad_top")
    )
    if not (1e-6 < gain < 1e6 and math.isfinite(left + top)):
        raise ValueError(f"its letterbox is {data['letterbox']}")
    picture_size = checks.size("image_hw", data["image_hw"], MAX_PICTURE_SIDE)
    if math.prod(picture_size) > 1 << 30:
        raise ValueError("its picture is over the limit of 2^30 pixels")
    return Letterbox(
        picture_size, checks.size("input_hw", data["input_hw"]), gain, left, top
    )


def _read_tensors(
    path: Path, keys: Sequence[str], specs: Sequence[TensorSpec]
) -> list[Array]:
    arrays = [array for _, array in read_npz(path, keys)]
    for spec, array in zip(specs, arrays):
        padding = array.size - math.prod(spec.shape)
        if array.dtype != spec.dtype or padding < 0 or (padding and not spec.packing):
            raise InputError(
                f"{path} holds {array.dtype} {list(array.shape)} where its .json file "
                f"describes {spec}. Copy both files, or record them again."
            )
    return arrays
