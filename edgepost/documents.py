"""Parses label and layout files, which people edit by hand."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterable

import yaml

from edgepost.errors import InputError
from edgepost.files import read_text


def read_document(path: Path) -> Any:
    """Reads JSON or YAML, by the suffix. A key given twice is an error, not a loss."""
    text = read_text(path)
    kind = "JSON" if path.suffix.lower() == ".json" else "YAML"
    try:
        if kind == "JSON":
            return json.loads(text, object_pairs_hook=_unique_keys)
        return yaml.load(text, _Loader)
    except (RecursionError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not valid {kind}: {error}") from None


def check_version(found: Any, known: int, what: str) -> None:
    """Refuses a stored file of a format that this release does not know."""
    if str(found) != str(known):
        raise InputError(
            f"{what} has format version {found!r}, and this release reads version "
            f"{known}. Upgrade edgepost."
        )


def _unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice.")
        mapping[key] = value
    return mapping


class _Loader(yaml.SafeLoader):
    """Keeps class names such as `no` and `007` as they were typed.

    They are under the key `names`, or else they are the whole document.
    """

    def construct_document(self, node: yaml.Node) -> Any:
        entries = _entries(node) if isinstance(node, yaml.MappingNode) else {}
        names = entries.get("names", node)
        if isinstance(names, yaml.CollectionNode):
            for item in names.value:
                name = item[1] if isinstance(item, tuple) else item
                if isinstance(name, yaml.ScalarNode):
                    name.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        _entries(node)
        return super().construct_mapping(node, deep)


def _entries(node: yaml.MappingNode) -> dict[str, Any]:
    return _unique_keys((str(key.value), value) for key, value in node.value)
