"""How large a data set may be. Memory grows with each of these."""

from __future__ import annotations

from pathlib import Path

from edgepost.errors import InputError

MAX_JSON_BYTES = 64 << 20
MAX_PICTURES = 60_000
MAX_DETECTIONS = 6_000_000
MAX_CATEGORIES = 100_000


def check_pictures(file: Path, count: int) -> None:
    """Refuses a data set with too many pictures."""
    if count > MAX_PICTURES:
        raise InputError(
            f"{file} is over the limit of {MAX_PICTURES:,} pictures. Score a part of "
            "it: a few thousand show what quantization costs."
        )


def check_detections(file: Path, pictures: int, max_det: int) -> None:
    """Refuses a run that could bring too many detections."""
    if pictures * max_det > MAX_DETECTIONS:
        raise InputError(
            f"The {pictures:,} pictures of {file}, at {max_det:,} detections each, are "
            f"over the limit of {MAX_DETECTIONS:,} detections. Pass --max-det "
            f"{MAX_DETECTIONS // pictures}, or score a part of the data set."
        )
