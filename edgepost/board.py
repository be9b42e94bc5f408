"""Board profiles: the YAML files in boards/, and which one this machine is."""

from __future__ import annotations

from dataclasses import dataclass, field
from fnmatch import filter as matching
from pathlib import Path

import yaml

from edgepost.errors import OptionError
from edgepost.files import shipped_folder

PROFILES = shipped_folder("boards")


@dataclass(frozen=True)
class Board:
    """What to use on one kind of machine.

    Attributes:
        name: The profile's file name, without the suffix.
        backend: The post-processing backend.
        recognise: `compatible` patterns for the device tree, and marker `files`.
    """

    name: str
    backend: str
    recognise: dict[str, list[str]] = field(default_factory=dict)

    def is_at(self, root: Path) -> bool:
        """Tells whether the file system under `root` is this board's."""
        try:
            tree = (root / "proc/device-tree/compatible").read_text("latin-1")
        except OSError:
            tree = ""
        patterns = self.recognise.get("compatible", [])
        return any(matching(tree.split("\0"), pattern) for pattern in patterns) or any(
            (root / marker).exists() for marker in self.recognise.get("files", [])
        )


def find_board(name: str = "auto", root: Path = Path("/")) -> Board:
    """Returns the named profile; "auto" looks at the machine whose root is `root`."""
    boards = {
        path.stem: Board(path.stem, **yaml.safe_load(path.read_bytes()))
        for path in sorted(PROFILES.glob("*.yaml"))
    }
    if name == "auto":
        return next((b for b in boards.values() if b.is_at(root)), boards["cpu"])
    if name not in boards:
        raise OptionError(f"board is {name!r}; expected auto, {', '.join(boards)}.")
    return boards[name]
