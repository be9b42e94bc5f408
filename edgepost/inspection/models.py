"""Opens a model for `inspect`: it is run where it can be, and otherwise read."""

from __future__ import annotations

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from edgepost.board import find_board
from edgepost.errors import Finding, FindingError, InputError, attempt
from edgepost.files import SAMPLE_PICTURE
from edgepost.frames import Frame, sample_frame
from edgepost.inspection.subject import Subject, Take
from edgepost.layout.metadata import metadata_of, properties_in
from edgepost.layout.model import Layout
from edgepost.runtimes import ENGINE_SUFFIXES, load_model
from edgepost.runtimes.base import Runtime
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.rknn.findings import feed_findings, file_findings, numbers
from edgepost.runtimes.settings import Settings
from edgepost.sources.pictures import read_picture
from edgepost.workers.base import Batch
from edgepost.workers.pool import Pool

_SLIVER = (1, 64)  # a picture whose input is quick to run, and unlike the probe's
_NOT_RUN = Finding(
    "not-run",
    "warning",
    "This machine has no Rockchip NPU, so the pictures were not used.",
    "Run this on the board, or make recordings there with edgepost record.",
)


def open_model(
    path: Path, settings: Settings, pictures: Sequence[Path], cleanup: ExitStack
) -> Subject:
    subject = Subject(path, "model", carried=settings.layout)
    suffix = path.suffix.lower()
    if suffix == ".rknn":
        _read_rknn(subject, RknnFile.read(path), settings)
        is_sound = all(finding.severity != "error" for finding in subject.findings)
        if not (pictures and is_sound):
            return subject
        if not find_board().npu_cores:
            subject.findings.append(_NOT_RUN)
            return subject
    else:  # the CPU shows an ONNX model's outputs without a build of minutes
        board = find_board("jetson" if suffix in ENGINE_SUFFIXES else "cpu")
        settings = replace(settings, board=board)
    try:
        _run(subject, settings, pictures, cleanup)
    except FindingError as error:
        subject.findings.append(error.finding)
    return subject


def _read_rknn(subject: Subject, file: RknnFile, settings: Settings) -> None:
    subject.findings += file_findings(file, settings.board)
    if file.encrypted:
        return
    specs, built = file.outputs(), file.input()
    if not specs:
        raise InputError(
            f"{file.path} shows no outputs, as an .rknn file would. Copy or convert it "
            "again."
        )
    targets = ", ".join(file.targets)
    subject.facts.append(f"Built for {targets} by rknn-toolkit2 {file.toolkit}")
    subject.specs, subject.examine = specs, partial(feed_findings, built)
    subject.metadata = metadata_of(file.path, properties_in(file.custom_string()))
    if built:
        subject.input_size = built.sizes[0]
        words = [" or ".join(f"{height}x{width}" for height, width in built.sizes)]
        if built.mean and built.std:
            words += f"mean {numbers(built.mean)}", f"std {numbers(built.std)}"
        subject.facts.append(f"Input {built.name!r}: {', '.join(words)}")
    operators = set(file.last_operators().values())
    if operators:
        subject.facts.append(f"The outputs come from {', '.join(sorted(operators))}")
    tells = operators == {"Conv"} or any("Sigmoid" in name for name in operators)
    if tells and not all(spec.quantized for spec in specs):  # codes show their range
        subject.metadata = replace(subject.metadata, logits=operators == {"Conv"})


def _run(
    subject: Subject, settings: Settings, pictures: Sequence[Path], cleanup: ExitStack
) -> None:
    settings = replace(settings, workers=1)
    (runtime,) = load_model(subject.path, settings, cleanup)
    pool = cleanup.enter_context(closing(Pool([runtime], settings)))
    subject.facts.append(f"Run by {runtime.description}; the input is {runtime.sizes}")
    subject.sample = _take(pool.probe(), SAMPLE_PICTURE)
    subject.specs, subject.metadata = subject.sample.specs, runtime.metadata
    subject.input_size = pool.sizing.largest_input()
    subject.examine = partial(_examine, runtime, pool)
    subject.takes = (attempt(partial(_run_on, pool), p) for p in pictures)


def _examine(runtime: Runtime, pool: Pool, layout: Layout) -> Iterator[Finding]:
    pool.adopt(layout)
    if pool.sizing.shrinks:
        frame = Frame.of(sample_frame().pixels[: _SLIVER[0], : _SLIVER[1]])
        try:
            pool.run(frame, pool.letterbox(frame), keeps_outputs=False)
        except FindingError as error:
            yield error.finding
    yield from runtime.findings(layout)


def _run_on(pool: Pool, picture: Path) -> Take:
    frame = Frame.of(read_picture(picture))
    return _take(pool.run(frame, pool.letterbox(frame), keeps_outputs=True), picture)


def _take(batch: Batch, picture: Path) -> Take:
    return Take(batch.specs, batch.outputs, batch.letterboxes[0], picture)
