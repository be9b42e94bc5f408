"""Reads .npy and .npz files without trusting their headers, and without pickle."""

from __future__ import annotations

import io
import math
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Iterator, Sequence

import numpy as np

from edgepost.errors import InputError
from edgepost.files import accessing
from edgepost.types import Array

MAX_TENSORS = 256
MAX_TENSOR_BYTES = 512 << 20

_MAX_HEADER_BYTES = 4096
_CHUNK_BYTES = 1 << 20
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    (3, 0): np.lib.format.read_array_header_2_0,
}
_DAMAGE = (
    EOFError,
    LookupError,
    MemoryError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def check_room(path: Path, tensors: int, size: int) -> None:
    """Refuses a file that brings a frame to so many tensors and bytes."""
    if tensors > MAX_TENSORS or size > MAX_TENSOR_BYTES:
        raise InputError(
            f"{path} makes a frame of {tensors} tensor(s) and {size} bytes, over the "
            f"limit of {MAX_TENSORS} tensors and {MAX_TENSOR_BYTES >> 20} MiB. Give "
            "the outputs of one frame."
        )


def read_npy(path: Path) -> Array:
    """Returns a file's array, in C order and this machine's byte order."""
    with _reporting_damage(path), path.open("rb") as stream:
        size = path.stat().st_size
        check_room(path, 1, size)
        return _read_array(stream, size)


def read_npz(path: Path, keys: Sequence[str] | None = None) -> list[tuple[str, Array]]:
    """Returns the arrays with these keys, or all, each as `read_npy` does."""
    with _reporting_damage(path), zipfile.ZipFile(path) as archive:
        if keys is None:
            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        members = [archive.getinfo(f"{key}.npy") for key in keys]
        check_room(path, len(members), sum(member.file_size for member in members))
        if not members:
            raise ValueError("it holds no array")
        return [(key, _unzip(archive, member)) for key, member in zip(keys, members)]


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    # zipfile unpacks the other methods all at once, whatever size is claimed.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is not compressed as NumPy does it")
    with archive.open(member) as stream:
        return _read_array(stream, member.file_size)


def _read_array(stream: IO[bytes], size: int) -> Array:
    start = io.BytesIO(stream.read(_MAX_HEADER_BYTES))
    read_header = _HEADER_READERS[np.lib.format.read_magic(start)]
    shape, fortran_order, dtype = read_header(start)
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype.name} values; expected an array of numbers")
    claimed, held = math.prod(shape) * dtype.itemsize, size - start.tell()
    if claimed != held:
        raise ValueError(f"its header claims {claimed} bytes, and {held} follow")
    # A zip member's size is only a claim too, so memory grows with what arrives.
    data = bytearray(start.read())
    while chunk := stream.read(_CHUNK_BYTES):
        data += chunk
    array = np.frombuffer(data, dtype).reshape(
        shape, order="F" if fortran_order else "C"
    )
    return np.asarray(array, dtype.newbyteorder("="), order="C")


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        with accessing("read", path):
            yield
    except _DAMAGE as error:
        raise InputError(
            f"{path} is truncated, damaged or not a recording of tensors "
            f"({error!s:.200}). Copy or record it again."
        ) from None
