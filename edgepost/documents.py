"""Parses JSON and YAML files, which people edit by hand, within limits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterable

import yaml

from edgepost.errors import InputError
from edgepost.files import read_text

MAX_DEPTH = 32
MAX_YAML_VALUES = 100_000
MAX_DIGITS = 100

_CHARACTERS_PER_VALUE = 64
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels."


def read_document(path: Path) -> Any:
    """Reads JSON or YAML, by the suffix. A key given twice is an error, not a loss."""
    text = read_text(path)
    kind = "JSON" if path.suffix.lower() == ".json" else "YAML"
    try:
        return parse_json(text) if kind == "JSON" else yaml.load(text, _Loader)
    except (OverflowError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not valid {kind}: {error}") from None


def parse_json(text: str) -> Any:
    """Returns data that is safe to print and convert, or raises a ValueError."""
    try:
        data = json.loads(
            text,
            object_pairs_hook=_unique_keys,
            parse_int=lambda digits: int(_short_number(digits)),
        )
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [data]
    for _ in range(MAX_DEPTH):
        level = [item for value in level for item in _items(value)]
    if level:
        raise ValueError(_TOO_DEEP)
    return data


def check_version(found: Any, known: int, what: str) -> None:
    """Refuses a stored file of a format that this release does not know."""
    if str(found) != str(known):
        raise InputError(
            f"{what} has format version {found!r}, and this release reads version "
            f"{known}. Upgrade edgepost."
        )


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _short_number(digits: str) -> str:
    """Longer ones are slow to parse, and cannot be printed or made floats."""
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a number is over the limit of {MAX_DIGITS} digits.")
    return digits


def _unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice.")
        mapping[key] = value
    return mapping


class _BoundedLoader(yaml.SafeLoader):
    """Counts an alias as all that it stands for: ten lines can mean gigabytes."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self._values
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            text = node.value if isinstance(node, yaml.ScalarNode) else ""
            self._values += 1 + len(text) // _CHARACTERS_PER_VALUE
            height = 1 + max((self._sizes[n][1] for n in _children(node)), default=0)
            self._sizes[node] = self._values - before, height
        elif node in self._sizes:
            self._values += self._sizes[node][0]
        else:
            raise ValueError("an alias stands for a value that holds it.")
        if self._sizes[node][1] > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if self._values > MAX_YAML_VALUES:
            raise ValueError(f"it is over the limit of {MAX_YAML_VALUES} values.")
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith(":int") and isinstance(node, yaml.ScalarNode):
            _short_number(node.value)
        try:
            return super().construct_object(node, deep)
        except (AttributeError, LookupError, TypeError):  # as from `!!bool maybe`
            line = node.start_mark.line + 1
            raise ValueError(f"the value on line {line} is no {node.tag}.") from None


class _Loader(_BoundedLoader):
    """Keeps class names such as `no` and `007` as they were typed.

    They are under the key `names`, or else they are the whole document.
    """

    def construct_document(self, node: yaml.Node) -> Any:
        names = _entries(node).get("names", node)
        if isinstance(names, yaml.CollectionNode):
            for item in names.value:
                name = item[1] if isinstance(item, tuple) else item
                if isinstance(name, yaml.ScalarNode):
                    name.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        _entries(node)
        return super().construct_mapping(node, deep)


def _entries(node: yaml.Node) -> dict[str, Any]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return _unique_keys((str(key.value), value) for key, value in pairs)


def _children(node: yaml.Node) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else ()
