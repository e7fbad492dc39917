"""Finds users' files, and names the outputs that belong to them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cdpr_ros.core.errors import InputError


def all_files(root: Path) -> list[Path]:
    """Sorted, from all subfolders. Linked ones count once. Hidden ones, such as unfinished frames, are left out."""
    files, visited = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in visited
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if is_new and not name.startswith("."))
        files += [Path(folder, name) for name in names if is_new and not name.startswith(".")]
    return sorted(files)


def files_under(folder: str, suffixes: tuple[str, ...]) -> tuple[Path, ...]:
    """At least one, unless `folder` is empty text."""
    if not folder:
        return ()
    if not (files := tuple(path for path in all_files(Path(folder).expanduser()) if path.suffix.lower() in suffixes)):
        raise InputError(f"{folder} holds no {' or '.join(suffixes)} file")
    return files


def output_name(source: Path) -> str:
    """A file's stem or a folder's name, also for `.`. Symbolic links are not resolved."""
    return Path(os.path.abspath(source)).name if source.is_dir() else source.stem


def repeated_name(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
