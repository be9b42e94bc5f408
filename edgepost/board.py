"""Board profiles: the YAML files in boards/, and which one this machine is."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import filter as matching
from pathlib import Path
from typing import Sequence

import yaml

from edgepost.errors import OptionError
from edgepost.files import read_setting, shipped_folder

PROFILES = shipped_folder("boards")
ROOT = Path("/")


@dataclass(frozen=True)
class Board:
    """What to use on one kind of machine.

    Attributes:
        name: The profile's file name, without the suffix.
        backend: The post-processing backend.
        npu_cores: The cores of a Rockchip NPU; each gets a worker.
        npu_targets: The `target_platform`s of the models that this NPU runs.
        big_cpus: The numbers of the fast CPU cores, where some are slow.
        video_decoder: The GStreamer elements that decode video in hardware.
        recognise: `compatible` patterns for the device tree, and marker `files`.
    """

    name: str
    backend: str
    npu_cores: int = 0
    npu_targets: Sequence[str] = ()
    big_cpus: Sequence[int] = ()
    video_decoder: str | None = None
    recognise: dict[str, list[str]] = field(default_factory=dict)

    def is_at(self, root: Path) -> bool:
        """Tells whether the file system under `root` is this board's."""
        tree = device_tree(root)
        patterns = self.recognise.get("compatible", [])
        return any(matching(tree, pattern) for pattern in patterns) or any(
            (root / marker).exists() for marker in self.recognise.get("files", [])
        )


def device_tree(root: Path = ROOT) -> list[str]:
    """Returns the machine's `compatible` entries, with the SoC last; or none."""
    return read_setting(root / "proc/device-tree/compatible").split()


def find_board(name: str = "auto", root: Path = ROOT) -> Board:
    """Returns the named profile; "auto" looks at the machine whose root is `root`."""
    boards = {
        path.stem: Board(path.stem, **yaml.safe_load(path.read_bytes()))
        for path in sorted(PROFILES.glob("*.yaml"))
    }
    name = str(name).lower()
    if name == "auto":
        return next((b for b in boards.values() if b.is_at(root)), boards["cpu"])
    if name not in boards:
        raise OptionError(f"board is {name!r}; expected auto, {', '.join(boards)}.")
    return boards[name]
