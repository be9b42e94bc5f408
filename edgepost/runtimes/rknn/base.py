"""What the ways of running a model on the NPU share."""

from __future__ import annotations

from typing import Iterable

from edgepost.errors import Finding
from edgepost.layout.metadata import metadata_of, properties_in
from edgepost.layout.model import Layout
from edgepost.layout.tensors import TensorSpec
from edgepost.runtimes.base import HostRuntime, batches_of
from edgepost.runtimes.inputs import InputForm
from edgepost.runtimes.rknn.context import Context
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.rknn.findings import feed_findings
from edgepost.runtimes.settings import Settings


class NpuRuntime(HostRuntime):
    """Feeds bytes: the mean and deviation are compiled into the model."""

    interface = "librknnrt"
    input_form = InputForm("uint8", planar=False)

    def __init__(self, file: RknnFile, context: Context) -> None:
        self.context = context
        self.sizes = context.sizes
        self.batches = batches_of(context.batch)
        self.metadata = metadata_of(file.path, properties_in(file.custom_string()))
        self._input = file.input()
        self.description = "{} {} on the NPU (driver {})".format(
            self.interface, *context.versions()
        )
        self._specs: list[TensorSpec] = []

    def findings(self, layout: Layout) -> Iterable[Finding]:
        return feed_findings(self._input, layout)

    def describe(self) -> list[TensorSpec]:
        return self._specs


def core_masks(settings: Settings) -> list[int]:
    """Returns each worker's core. With 0 the driver chooses, run by run."""
    cores = settings.board.npu_cores
    workers = settings.workers or cores
    if 1 in (cores, workers):
        return [0] * workers
    return [1 << worker % cores for worker in range(workers)]
