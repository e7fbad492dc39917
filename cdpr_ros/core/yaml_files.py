"""Reads users' YAML files, within limits on size and depth."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

_MAX_BYTES = 256_000
_MAX_DEPTH = 20
_MAX_VALUES = 100_000  # with every alias written out


class _Loader(yaml.SafeLoader):
    """Also reads the matrices of OpenCV's FileStorage."""


def _construct_matrix(loader: _Loader, node: Any) -> object:
    return loader.construct_mapping(node, deep=True)


_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _construct_matrix)


def read_small_file(path: Path) -> bytes:
    with path.open("rb") as file:
        if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES // 1000} kB")
    return content


def read_yaml(path: Path) -> Any:
    """The first document. Raises ValueError with the cause."""
    content = re.sub(rb"%YAML:1\.0|^ *//.*", b"", read_small_file(path), flags=re.M)  # OpenCV's header and comments
    try:
        _check_limits(content)
        return next(yaml.load_all(content, _Loader), None) or {}
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def _check_limits(content: bytes) -> None:
    count, open_nodes, sizes = 0, [], dict[str | None, int]()
    for event in yaml.parse(content):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor] = count - start
        if len(open_nodes) > _MAX_DEPTH or count > _MAX_VALUES:
            raise ValueError(f"it has more than {_MAX_DEPTH} levels or {_MAX_VALUES} values")
