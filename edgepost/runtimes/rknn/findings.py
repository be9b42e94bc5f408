"""What a .rknn file's own notes show to be wrong with it."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np

from edgepost.board import Board
from edgepost.errors import Finding
from edgepost.layout.model import Layout
from edgepost.runtimes.rknn.file import RknnFile, RknnInput

_STATE_FEED = "If the model was trained that way, say so under feed: in a layout file."


def file_findings(file: RknnFile, board: Board) -> Iterator[Finding]:
    if file.encrypted:
        yield Finding(
            "encrypted",
            "warning",
            f"{file.path} is encrypted, so only an NPU can show its tensors.",
            "Inspect the file from before its encryption; or, on the board, add "
            "--images or make recordings with edgepost record.",
        )
    if board.npu_cores and file.targets and not {*file.targets} & {*board.npu_targets}:
        yield other_soc(file, board)


def other_soc(file: RknnFile, board: Board) -> Finding:
    return Finding(
        "wrong-soc",
        "error",
        f"The model was built for {', '.join(file.targets) or 'another SoC'}, and "
        f"the board is an {board.name}.",
        f"Convert it with edgepost convert --to rknn --board {board.name}, or with "
        f"the toolkit's target_platform='{board.name}'.",
    )


def feed_findings(built: RknnInput | None, layout: Layout) -> Iterator[Finding]:
    """Compares what the converter was told about the input with the layout's feed."""
    feed = layout.feed
    if not built:
        return
    std = 255 / feed.white

    def is_built_with(std: float) -> bool:
        given = [*built.mean, *built.std]
        return np.allclose(given, [0] * 3 + [std] * 3, rtol=0.01, atol=0.01)

    if built.mean and built.std and not is_built_with(std):
        # A model trained on ImageNet's statistics may be right; 255 for 1 never is.
        is_other_range = is_built_with(255 / std) and not _may_be_yolov6(layout)
        yield Finding(
            "input-normalization",
            "error" if is_other_range else "warning",
            f"The model was built with mean {numbers(built.mean)} and std "
            f"{numbers(built.std)}, but {layout.family} takes mean 0 and std {std:g}.",
            f"Convert it with mean_values=[[0, 0, 0]] and std_values=[[{std:g}, "
            f"{std:g}, {std:g}]], as edgepost convert does."
            + f" {_STATE_FEED}"
            * is_other_range,
        )
    is_quantized = any(spec.quantized for spec in layout.tensors)
    if is_quantized and built.swaps_channels and feed.colour_order == "rgb":
        yield Finding(
            "channel-order",
            "warning",
            f"The model was calibrated on BGR pictures, but {layout.family} takes RGB, "
            "and gets it.",
            f"Convert it with quant_img_RGB2BGR=False. {_STATE_FEED}",
        )


def _may_be_yolov6(layout: Layout) -> bool:
    """Its stock tensor has the shape of YOLOX's, and its input another range."""
    return layout.family == "yolox" and not layout.levels[0].stride


def numbers(values: Sequence[float]) -> str:
    """Writes a value per channel, or one if they are equal."""
    shown = values[:1] if len({*values}) == 1 else values
    return "/".join(f"{value:g}" for value in shown)
