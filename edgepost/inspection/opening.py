"""Tells what kind of file `inspect` was given, and opens it."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from edgepost import checks
from edgepost.errors import InputError, OptionError
from edgepost.files import accessing
from edgepost.inspection.models import open_model
from edgepost.inspection.subject import Subject, Take
from edgepost.layout.hints import Hints
from edgepost.runtimes import find_model
from edgepost.runtimes.settings import Settings
from edgepost.sources.ahead import read_ahead
from edgepost.sources.dumps import DUMP_SUFFIXES, read_dumps
from edgepost.sources.listing import list_pictures, list_recordings, spread
from edgepost.sources.recordings import Recording, read_recording
from edgepost.types import Size

MOST_FRAMES = 200


def open_subject(
    paths: Sequence[Path],
    settings: Settings,
    hints: Hints,
    images: Path | None,
    described: Mapping[str, Sequence[Any]],
    cleanup: ExitStack,
) -> Subject:
    """`described` holds the arguments of `read_dumps`."""
    pictures = _pictures_in(images)
    subject = _open(paths, settings, hints, pictures, described, cleanup)
    return replace(subject, pictures=pictures)


def _open(
    paths: Sequence[Path],
    settings: Settings,
    hints: Hints,
    pictures: Sequence[Path],
    described: Mapping[str, Sequence[Any]],
    cleanup: ExitStack,
) -> Subject:
    first, is_described = paths[0], any(described.values())
    if not is_described and _are_recordings(first):
        return _open_recordings(paths, pictures)
    with accessing("read", first):
        first.stat()
    graph = first.with_suffix(".param") if first.suffix.lower() == ".bin" else None
    if graph and graph.is_file() and not is_described:
        first = graph
    is_dump = first.suffix.lower() in DUMP_SUFFIXES
    if is_described and not is_dump:
        raise OptionError(
            f"{first} describes its own tensors. --shape, --dtype, --scale, "
            f"--zero-point and --axes are for dumps: {', '.join(DUMP_SUFFIXES)}."
        )
    if is_dump:
        return _open_dumps(paths, described, settings.imgsz, pictures)
    if first.is_dir() and any(first.glob("*.np[yz]")):
        raise OptionError(f"{first} holds dumps. Name the files of one frame.")
    model = find_model(first)
    if any(other.with_suffix("") != model.with_suffix("") for other in paths[1:]):
        raise OptionError(f"{model} is a model. Inspect one model at a time.")
    settings = replace(settings, layout=hints.layout_for(model))
    return open_model(model, settings, spread(pictures, MOST_FRAMES), cleanup)


def _pictures_in(images: Path | None) -> list[Path]:
    if images is None:
        return []
    with accessing("read", images):
        images.stat()
    is_data_set = (images / "images").is_dir() and (images / "labels").is_dir()
    entries = list_pictures([images / "images" if is_data_set else images])
    return [entry.path for entry in entries]


def _are_recordings(path: Path) -> bool:
    """An .npz file that nothing describes is a dump."""
    with suppress(InputError):
        entries = list_recordings([path])
        return any(entry.path.with_suffix(".json").is_file() for entry in entries)
    return False


def _open_recordings(sources: Sequence[Path], pictures: Sequence[Path]) -> Subject:
    first, *others = (
        entry.path for entry in spread(list_recordings(sources), MOST_FRAMES)
    )
    recording, named = read_recording(first), {path.name: path for path in pictures}

    def take(path: Path, frame: Recording | None = None) -> Take:
        frame = frame or read_recording(path)
        if frame.model_key != recording.model_key:
            raise OptionError(
                f"{first} and {path} come from different models. Inspect them apart."
            )
        picture = named.get(frame.picture or "", path.parent / (frame.picture or ""))
        known = picture if picture.is_file() else None
        return Take(frame.specs, frame.outputs, frame.letterbox, known)

    return Subject(
        first,
        "recording",
        [f"Recorded from {recording.model!r}"] if recording.model else [],
        recording.specs,
        recording.letterbox.input_size,
        take(first, recording),
        recording.layout,
        takes=read_ahead(take, others),
    )


def _open_dumps(
    paths: Sequence[Path],
    described: Mapping[str, Sequence[Any]],
    imgsz: int | Size | None,
    pictures: Sequence[Path],
) -> Subject:
    specs, outputs = read_dumps(paths, **described)
    if len(pictures) > 1:
        raise OptionError("A dump holds one frame. Give --images its one picture.")
    sides = (imgsz, imgsz) if isinstance(imgsz, int) else imgsz
    size = sides and checks.size("imgsz", sides)
    sample = Take(specs, outputs, None, *pictures)
    return Subject(paths[0], "dump", [], specs, size, sample)
