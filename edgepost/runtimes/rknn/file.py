"""Reads what a .rknn file says of itself, with no NPU."""

from __future__ import annotations

import ast
import json
import math
import struct
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from edgepost.errors import EdgepostError, InputError
from edgepost.files import MAX_TEXT_BYTES, accessing
from edgepost.layout.tensors import ELEMENT_TYPES, TensorSpec
from edgepost.runtimes.rknn.payload import (
    MAX_NAME_BYTES,
    MAX_OUTPUTS,
    MAX_RANK,
    Payload,
)
from edgepost.types import Size

MAX_MODEL_BYTES = 1 << 31

_MAGIC = b"RKNN\0\0\0\0"
_ENCRYPTED_MAGICS = (b"CYPTRKNN", b"RKCE")
_DAMAGE = (
    AttributeError,
    EdgepostError,
    LookupError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


class RknnInput(NamedTuple):
    """The model's first input. The NPU computes (pixel - mean) / std itself.

    Attributes:
        name: As in the source model.
        sizes: One for each dynamic shape; `RknnFile.outputs` describes the first.
        mean: A value for each of three channels, or none if the file does not say.
        std: Likewise.
        swaps_channels: The converter turned its calibration pictures to BGR, so the
            model presumably wants BGR. Nothing is swapped at run time.
    """

    name: str
    sizes: tuple[Size, ...]
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    swaps_channels: bool = False


@dataclass(frozen=True)
class RknnFile:
    """An encrypted or foreign file shows nothing but its bytes, and has the format 0.

    Attributes:
        path: Where it was read.
        data: All of it.
        format: The container's version.
        toolkit: The version of the converter that built it.
        targets: The SoCs that it was built for.
        payload: Where the compiled model lies in `data`. JSON follows it.
    """

    path: Path
    data: bytes = field(repr=False)
    format: int = 0
    toolkit: str = ""
    targets: tuple[str, ...] = ()
    payload: tuple[int, int] = (0, 0)

    @classmethod
    def read(cls, path: Path) -> RknnFile:
        with accessing("read", path):
            if path.stat().st_size > MAX_MODEL_BYTES:
                raise InputError(f"{path} is over the limit of 2 GiB for a model.")
            data = path.read_bytes()
        if not data.startswith(_MAGIC):
            return cls(path, data)
        with _reporting_damage(path):
            version, length = struct.unpack_from("<QQ", data, len(_MAGIC))
            start = 24 if version == 1 else 64
            trailer = _trailer(data, start + length)
            toolkit = str(trailer["version"])
            targets = tuple(str(name).lower() for name in trailer["target_platform"])
        return cls(path, data, version, toolkit, targets, (start, start + length))

    @property
    def encrypted(self) -> bool:
        return self.data.startswith(_ENCRYPTED_MAGICS)

    def custom_string(self) -> str:
        """Returns the converter's `custom_string`, if the file shows one."""
        with suppress(*_DAMAGE):
            if payload := self._tables():
                return payload.custom_string()
        return ""

    def input(self) -> RknnInput | None:
        """Returns the first input, if the file shows it and it has four axes."""
        with _reporting_damage(self.path):
            payload = self._tables()
            specs = payload.inputs() if payload else self._listed("input")[:1]
            if not specs or any(len(spec.shape) != 4 for spec in specs):
                return None
            name, sizes = specs[0].name, tuple(map(_picture_size, specs))
            return RknnInput(
                name, sizes, *_feed(payload.notes() if payload else "", name)
            )

    def outputs(self) -> list[TensorSpec] | None:
        """Returns the outputs for the first input shape, if the file shows them.

        Types such as int16 and bfloat16 are given as float32, as a run delivers them.
        Files for the RV1103 and RV1106, and `mini_rknn` ones, show no scales.
        """
        with _reporting_damage(self.path):
            payload = self._tables()
            return (payload.outputs() if payload else self._listed("output")) or None

    def last_operators(self) -> dict[str, str]:
        """Returns what computes each output, such as "ConvSigmoid", where known."""
        with _reporting_damage(self.path):
            if not (payload := self._tables()):
                return {}
            pairs = zip(payload.outputs(), payload.last_operators())
            return {spec.name: operator for spec, operator in pairs if operator}

    def _tables(self) -> Payload | None:
        payload = memoryview(self.data)[slice(*self.payload)]
        return Payload(payload) if payload[4:8] == _MAGIC[:4] else None

    def _listed(self, end: str) -> list[TensorSpec]:
        """Returns the inputs or the outputs as the JSON has them."""
        if not self.format:
            return []
        trailer = _trailer(self.data, self.payload[1])
        tensors = {tensor["tensor_id"]: tensor for tensor in trailer["norm_tensor"]}
        links = [link for link in trailer["graph"] if link["left"] == end]
        if len(links) > MAX_OUTPUTS:
            raise ValueError(f"{len(links)} tensors")
        links.sort(key=lambda link: link["left_tensor_id"])
        return [_listed_spec(tensors[link["right_tensor_id"]]) for link in links]


def _trailer(data: bytes, start: int) -> Any:
    (length,) = struct.unpack_from("<Q", data, start)
    return json.loads(data[start + 8 : start + 8 + min(length, MAX_TEXT_BYTES)])


def _listed_spec(tensor: Any) -> TensorSpec:
    name, shape = tensor["url"], tensor["size"]
    if len(shape) > MAX_RANK:
        raise ValueError(f"{len(shape)} axes")
    dtype = tensor["dtype"]["vx_type"] or "float16"
    readable = dtype if dtype in ELEMENT_TYPES else "float32"
    return TensorSpec(name[:MAX_NAME_BYTES], shape, readable)


def _picture_size(spec: TensorSpec) -> Size:
    """The shape is in the source model's order, which may have the channels last."""
    _, first, second, third = spec.shape
    return (first, second) if third <= 4 < first else (second, third)


def _feed(notes: str, name: str) -> tuple[tuple[float, ...], tuple[float, ...], bool]:
    """The oldest converters wrote prose for notes, the others a Python literal."""
    # Python's parser reports deep nesting as a MemoryError.
    with suppress(MemoryError, *_DAMAGE):
        settings = ast.literal_eval(notes)["attrs"][name]
        mean, std = (_per_channel(settings.get(key, ())) for key in ("mean", "std"))
        return mean, std, settings.get("rgb2bgr") is True
    return (), (), False


def _per_channel(stored: Any) -> tuple[float, ...]:
    values = tuple(map(float, stored)) * (3 if len(stored) == 1 else 1)
    return values if len(values) == 3 and all(map(math.isfinite, values)) else ()


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise InputError(
            f"{path} is truncated or damaged. Copy or convert it again."
        ) from None
