"""Measures how soon the test of anchors decides, and how often it is wrong.

    edgepost record PICTURES --model YOLOV5_HEADS --out frames
    python tools/anchor_trials.py frames

The recordings' own anchors must be right. Each trial shuffles the frames, pretends
that other anchors were assumed, and runs until a contradiction or the last frame.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from edgepost.findings.anchors import AnchorTest
from edgepost.findings.confident import ConfidentCells
from edgepost.layout.anchors import default_sets
from edgepost.layout.hints import Hints, fitted_to
from edgepost.layout.model import Layout
from edgepost.letterbox import Letterbox
from edgepost.sources.listing import list_recordings
from edgepost.sources.recordings import Recording, read_recording
from edgepost.types import Array


def trial(
    layout: Layout, frames: Sequence[Recording], anchors: Array, bars: Array
) -> tuple[str | None, int]:
    """Returns "wrong" if the test ever says so, else its first verdict; and when."""
    levels = (replace(level, anchors=a) for level, a in zip(layout.levels, anchors))
    layout = replace(layout, levels=tuple(levels))
    test, confident, outcome = AnchorTest(layout), ConfidentCells(), (None, 0)
    for count, frame in enumerate(frames, 1):
        box = frame.letterbox
        own = fitted_to(layout, frame.specs, box.input_size)
        test.add(*confident(own, frame.outputs, box.input_size, 0), framed(box, *bars))
        if test.verdict == "wrong":
            return test.verdict, count
        if test.verdict and not outcome[0]:
            outcome = test.verdict, count
    return outcome


def framed(box: Letterbox, across: float, down: float) -> Letterbox:
    """Moves the picture's edges outwards by so many input pixels."""
    height, width = np.add(box.picture_size, np.array([down, across]) * 2 / box.gain)
    return replace(
        box,
        picture_size=(round(height), round(width)),
        pad_left=box.pad_left - across,
        pad_top=box.pad_top - down,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    frames = [read_recording(e.path) for e in list_recordings([arguments.recordings])]
    first = frames[0]
    layout = Hints().settle(
        first.specs, first.letterbox.input_size, first.outputs, first.layout
    )
    true = np.array([level.anchors for level in layout.levels])
    v5, v7 = (np.array(default_sets(layout)[name]) for name in ("yolov5", "yolov7"))
    cases: dict[str, Callable[[], tuple[Array, Array]]] = {
        "True": lambda: (true, np.zeros(2)),
        "True, black bars": lambda: (true, rng.uniform(0, 60, 2)),
        "17% too small": lambda: (true * v5 / v7, np.zeros(2)),
        "21% too large": lambda: (true * v7 / v5, np.zeros(2)),
        **{
            f"Each side off by {spread:.0%}": lambda spread=spread: (
                true * rng.lognormal(0, spread, true.shape),
                np.zeros(2),
            )
            for spread in (0.1, 0.3)
        },
    }
    print("| Anchors | Confirmed | Contradicted | Unsettled |\n|---|---|---|---|")
    for name, draw in cases.items():
        orders = (rng.permutation(len(frames)) for _ in range(arguments.trials))
        outcomes = [trial(layout, [frames[i] for i in o], *draw()) for o in orders]
        cells = [name]
        for verdict in ("right", "wrong", None):
            counts = [count for outcome, count in outcomes if outcome == verdict]
            cells.append(str(len(counts)))
            if counts and verdict:
                cells[-1] += f" (frame {np.median(counts):.0f}; {max(counts)})"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
