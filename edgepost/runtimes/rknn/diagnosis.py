"""Finds all that keeps a model from a Rockchip NPU, each with its remedy."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Iterator

from edgepost.board import ROOT, Board, device_tree, find_board
from edgepost.errors import BackendError
from edgepost.files import read_setting
from edgepost.runtimes.rknn.api import LIBRARY, Library, NpuError
from edgepost.runtimes.rknn.file import RknnFile
from edgepost.runtimes.rknn.findings import file_findings, other_soc

GET_LIBRARY = (
    f"Copy rknpu2/runtime/Linux/librknn_api/aarch64/{LIBRARY} from the newest release "
    "at github.com/airockchip/rknn-toolkit2 to /usr/lib/."
)
GET_LITE = (
    "Install the rk3588 extra, or run: pip install rknn-toolkit-lite2. It exists for "
    "aarch64 with Python up to 3.12."
)
NO_DEVICE_TREE = (
    "/proc/device-tree/compatible cannot be read, so the SoC is unknown. If this is a "
    "container on the board, start it with --privileged, or with --security-opt "
    "systempaths=unconfined --device /dev/dri."
)
NO_DRIVER = (
    "The rknpu driver is not loaded. Use an image with Rockchip's kernel, 5.10 or 6.1; "
    "mainline kernels lack it."
)

_DRIVER_FILES = (
    "sys/module/rknpu/version",
    "proc/rknpu/version",
    "sys/kernel/debug/rknpu/version",
)
_NEWEST_FORMAT, _FIRST_TO_READ_IT = 6, (1, 6)


def driver_version(root: Path = ROOT) -> str:
    return next(filter(None, (read_setting(root / n) for n in _DRIVER_FILES)), "")


def version_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)[:3]))


def library_problems() -> Iterator[str]:
    try:
        Library()
    except OSError as error:
        yield f"The NPU's runtime is missing or damaged ({error}). {GET_LIBRARY}"


def machine_problems(root: Path = ROOT) -> Iterator[str]:
    """These explain a failure. They do not foretell one, so they stop nothing."""
    if not device_tree(root):
        yield NO_DEVICE_TREE
    if not driver_version(root):
        yield NO_DRIVER


def model_problems(model: RknnFile, board: Board, root: Path = ROOT) -> Iterator[str]:
    found = find_board("auto", root)
    if not board.npu_cores:
        yield (
            f"The board is {board.name}, which has no Rockchip NPU. Run this on the "
            "board, and name it if it is not recognised: board='rk3588'."
        )
    elif found.npu_cores and board.name not in found.npu_targets:
        yield f"This is an {found.name}, yet board='{board.name}'. Leave that out."
    soc = found if found.npu_cores else board
    yield from (str(f) for f in file_findings(model, soc) if f.severity == "error")


def age_problems(model: RknnFile, version: str) -> Iterator[str]:
    if model.format == _NEWEST_FORMAT and version_numbers(version) < _FIRST_TO_READ_IT:
        yield _too_old(model, f"{LIBRARY} {version} is")


def load_problem(model: RknnFile, board: Board, error: NpuError) -> str:
    """Explains a failure of `rknn_init`, whose codes say little."""
    if error.code == -13:
        return f"{error.summary}. {other_soc(model, board)}"
    if error.code in (-10, -11, -12):
        return f"{error.summary}. Update the board's kernel, which holds the driver."
    if not model.format:
        return (
            f"{error.summary}, and the file does not begin as an unencrypted .rknn "
            "file does. Copy or convert it again."
        )
    # The library tells its version only once a model has loaded; this came with 1.6.
    if error.code == -6 or not Library().has("mem_sync"):
        return f"{error.summary}. {_too_old(model, f'{LIBRARY} is probably')}"
    return (
        f"{error.summary}; the library's own reason is printed above. Check that this "
        "user may open /dev/dri (the groups render and video)."
    )


def lite_problem(model: RknnFile) -> str:
    """RKNNLite returns -1, whatever has failed."""
    return (
        f"RKNNLite does not start; its reason is printed above. It needs a {LIBRARY} "
        f"in /usr/lib that is as new as the model ({model.toolkit or 'unknown'}), the "
        "device tree, and in a container /dev/dri/renderD129."
    )


def refuse(model: Path, problems: Iterable[str]) -> None:
    """Raises one error that lists the problems and the machine's, if there are any."""
    if listed := [*problems]:
        lines = (f"\n- {problem}" for problem in [*listed, *machine_problems()])
        raise BackendError(f"{model} cannot run here:{''.join(lines)}") from None


def _too_old(model: RknnFile, subject: str) -> str:
    return (
        f"{subject} too old for a model from rknn-toolkit2 {model.toolkit}. "
        f"{GET_LIBRARY}"
    )
