"""Loads a model through librknnrt.so, with a context for each worker."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Sequence

from edgepost.board import Board
from edgepost.errors import EdgepostWarning
from edgepost.runtimes.rknn import diagnosis
from edgepost.runtimes.rknn.api import Library, NpuError
from edgepost.runtimes.rknn.base import NpuRuntime, core_masks
from edgepost.runtimes.rknn.context import Context, duplicate_handle, open_handle
from edgepost.runtimes.rknn.copying import CopyingRuntime
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.rknn.zero_copy import MismatchError, ZeroCopyRuntime
from edgepost.runtimes.settings import Settings


def load(model: Path, settings: Settings, cleanup: ExitStack) -> Sequence[NpuRuntime]:
    file, board = RknnFile.read(model), settings.board
    problems = [*diagnosis.library_problems(), *diagnosis.model_problems(file, board)]
    diagnosis.refuse(model, problems)
    masks = core_masks(settings)
    if settings.zero_copy:
        try:
            return load_zero_copy(file, board, masks, cleanup)
        except (MismatchError, NpuError) as error:
            cause = error.summary if isinstance(error, NpuError) else error
            warnings.warn(
                f"Zero-copy is not used for {model}: {cause}. The outputs are copied.",
                EdgepostWarning,
                stacklevel=4,
            )
    contexts = open_contexts(file, board, masks, cleanup)
    return [CopyingRuntime(file, context) for context in contexts]


def load_zero_copy(
    file: RknnFile, board: Board, masks: Sequence[int], cleanup: ExitStack
) -> list[ZeroCopyRuntime]:
    """A context with bound buffers cannot copy, so one more serves as the reference."""
    with ExitStack() as unproven:
        runtimes = [
            unproven.enter_context(closing(ZeroCopyRuntime(file, context)))
            for context in open_contexts(file, board, masks, unproven)
        ]
        with ExitStack() as briefly:
            (reference,) = open_contexts(file, board, [0], briefly)
            for runtime in runtimes:
                runtime.verify(CopyingRuntime(file, reference))
        cleanup.enter_context(unproven.pop_all())
    return runtimes


def open_contexts(
    file: RknnFile, board: Board, masks: Sequence[int], cleanup: ExitStack
) -> list[Context]:
    """Returns a context for each core mask; they share their weights if they can."""
    library = Library()
    contexts: list[Context] = []
    for mask in masks:
        handle = 0
        if contexts and not contexts[0].dynamic:
            with suppress(NpuError):
                handle = duplicate_handle(library, contexts[0].handle)
        try:
            handle = handle or open_handle(library, file.data)
        except NpuError as error:
            diagnosis.refuse(file.path, [diagnosis.load_problem(file, board, error)])
        cleanup.callback(library.destroy, handle)
        context = Context(library, handle)
        diagnosis.refuse(file.path, diagnosis.age_problems(file, context.versions()[0]))
        if mask:
            library.set_core_mask(handle, mask)
        contexts.append(context)
    return contexts
