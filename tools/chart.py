"""Draws the median times that benchmark.py --json has written.

python tools/chart.py RESULTS docs/speed.svg
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TextIO

import click
from matplotlib import rc_context
from matplotlib.figure import Figure

_SHOWN = (
    *("YOLOv5n", "YOLOv5n, conf 0.001", "YOLOv5n, flooded", "YOLOv5n stock"),
    *("YOLOv8n", "YOLOv8n, conf 0.001", "YOLOv8n stock", "YOLOv8n-seg", "YOLOv8n-pose"),
    *("YOLO26n", "YOLO26n-obb", "YOLO26n stock"),
)
# Colours that the colour-blind can tell apart, and a shape for each.
_STYLES = {
    "edgepost": ("#0072b2", "o"),
    "PyTorch": ("#d55e00", "s"),
    "Dense script": ("#cc79a7", "D"),
    "Sparse script": ("#009e73", "^"),
    "C": ("#444444", "x"),
    "Classic pair": ("#e69f00", "v"),
}


@click.command(help=__doc__)
@click.argument("results", type=click.File())
@click.argument("output", type=click.Path(path_type=Path))
def main(results: TextIO, output: Path) -> None:
    times = {(r["gpu"], r["case"]): r["micros"] for r in map(json.loads, results)}
    panels = sorted({gpu for gpu, _ in times})
    figure = Figure((3 + 4 * len(panels), 4.8), layout="constrained")
    marks: dict[str, Any] = {}
    (row_of_axes,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for gpu, axes in zip(panels, row_of_axes):
        for name, (colour, shape) in _STYLES.items():
            rows = [i for i, case in enumerate(_SHOWN) if name in times[gpu, case]]
            medians = [times[gpu, _SHOWN[row]][name][0] / 1e3 for row in rows]
            if rows:
                marks[name] = axes.scatter(medians, rows, c=colour, marker=shape)
        axes.set(
            title="CUDA backend" if gpu else "NumPy backend, one thread",
            xscale="log",
            xlabel="Milliseconds for the median frame; left is quicker",
            ylim=(len(_SHOWN) - 0.5, -0.5),
            axisbelow=True,
        )
        axes.set_yticks(range(len(_SHOWN)), _SHOWN)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(color="#e4e4e4")
    figure.legend(marks.values(), marks, loc="outside upper center", ncols=len(marks))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "edgepost"}):
        figure.savefig(output, metadata={"Date": None})


if __name__ == "__main__":
    main()
