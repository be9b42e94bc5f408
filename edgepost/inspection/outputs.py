"""What `inspect` shows or writes on request: a cell, a plot, a layout file."""

from __future__ import annotations

import warnings
from pathlib import Path

import cv2

from edgepost.errors import EdgepostWarning, InputError
from edgepost.files import accessing
from edgepost.inspection.cell import Cell, best_cell, follow_cell
from edgepost.inspection.inquiry import Inquiry
from edgepost.inspection.plot import plot
from edgepost.inspection.subject import Take
from edgepost.layout.hints import fitted_to
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.layout.storage import layout_beside, save_layout, shared_layout_file
from edgepost.sources.pictures import picture_of_size


def cell_lines(inquiry: Inquiry, cell: Cell | None, conf: float) -> list[str]:
    """Follows a cell, by default the one with the best score."""
    layout, take = _shown(inquiry, "--cell")
    cell = cell or best_cell(layout, take.outputs) or (0, 0, 0, 0)
    return follow_cell(layout, take.outputs, take.letterbox, cell, conf)


def write_plot(inquiry: Inquiry, path: Path, options: Options) -> None:
    layout, take = _shown(inquiry, "--plot")
    pictures = [*inquiry.subject.pictures, take.picture]
    if path.resolve() in (picture.resolve() for picture in pictures if picture):
        raise InputError(f"{path} is one of the pictures. Choose another --plot.")
    box = take.letterbox
    picture = picture_of_size(take.picture, box.picture_size) if box else None
    image = plot(layout, take.outputs, box, picture, options.conf, options.iou)
    with accessing("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def write_layout(inquiry: Inquiry, path: Path) -> None:
    if not (layout := inquiry.best_layout):
        raise InputError(f"{path} is not written, as no layout was found.")
    save_layout(layout, path)
    model = inquiry.subject.path
    in_force, shared = layout_beside(model), shared_layout_file(model)
    if in_force != shared and path.resolve() == shared.resolve():
        warnings.warn(f"{in_force} comes before {path}.", EdgepostWarning, stacklevel=2)


def _shown(inquiry: Inquiry, option: str) -> tuple[Layout, Take]:
    layout, take = inquiry.layout, inquiry.shown
    if not layout:
        raise InputError(f"{option} needs a layout, and none was found.")
    if not take:
        raise InputError(
            f"{option} needs a frame's outputs, and {inquiry.subject.path} was not "
            "run. On the board, add --images, or make a recording with edgepost record."
        )
    return fitted_to(layout, take.specs, take.input_size), take
