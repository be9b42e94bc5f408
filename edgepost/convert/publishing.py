"""Puts a finished model and its layout file in place, and harms no other file."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from edgepost.errors import EdgepostWarning, InputError, OptionError
from edgepost.files import UniqueNames, accessing
from edgepost.layout.model import Layout
from edgepost.layout.storage import layout_beside, own_layout_file, save_layout

_LOG = logging.getLogger("edgepost")


def check_output(output: Path, source: Path, suffixes: tuple[str, ...]) -> None:
    """Fails before a build of minutes."""
    if output.suffix.lower() not in suffixes:
        raise OptionError(
            f"The output is {output}; expected a name that ends in {suffixes[0]}, by "
            "which edgepost run knows its kind."
        )
    with accessing("write", output):
        if output.exists() and output.samefile(source):
            raise OptionError(f"{output} is the input. Choose another --output.")
        folder = next(each for each in output.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"Cannot write {output}: {folder} is not a folder that can be written. "
            "Choose another --output."
        )


def publish(built: Path, layout: Layout, output: Path) -> None:
    """An ONNX file holds its layout, and gets a file only to overrule another."""
    own, in_force = own_layout_file(output), layout_beside(output)
    with accessing("write", output):
        needs_file = output.suffix.lower() != ".onnx" or in_force.is_file()
        output.parent.mkdir(parents=True, exist_ok=True)
        # On the same disk, so that a full one shows before anything is replaced.
        with TemporaryDirectory(prefix=".edgepost-", dir=output.parent) as folder:
            staged, staged_layout = Path(folder, output.name), Path(folder, own.name)
            shutil.copyfile(built, staged)
            if needs_file:
                save_layout(layout, staged_layout)
                staged_layout.write_bytes(_signed(staged_layout.read_bytes()))
                _spare(in_force, own)
                staged_layout.replace(own)
            staged.replace(output)
    _LOG.info("Wrote %s%s", output, f" and {own}" if needs_file else "")


def _signed(text: bytes) -> bytes:
    """The first line tells a later conversion whether anyone has edited the rest."""
    digest = hashlib.sha256(text).hexdigest()[:16]
    return f"# From edgepost convert, checksum {digest}\n".encode() + text


def _spare(in_force: Path, own: Path) -> None:
    if not in_force.is_file():
        return
    if in_force != own:
        message = f"{in_force} is left as it is, but {own} now comes before it."
    elif (text := own.read_bytes()) != _signed(text.partition(b"\n")[2]):
        backups = UniqueNames(own.parent, ".bak", lambda path: not path.exists())
        backup = backups.claim(own.name)
        shutil.copyfile(own, backup)
        message = f"{own} had been edited. That version is now {backup}."
    else:
        return
    warnings.warn(message, EdgepostWarning, stacklevel=2)
