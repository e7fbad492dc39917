"""Finds users' files, and names the outputs that belong to them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from cdpr_ros.core.errors import InputError


def files_under(folder: str, suffixes: tuple[str, ...]) -> tuple[Path, ...]:
    """At least one, unless `folder` is empty text."""
    if not folder:
        return ()
    found = (path for path in Path(folder).expanduser().rglob("[!.]*") if path.suffix.lower() in suffixes)
    if not (files := tuple(sorted(found))):
        raise InputError(f"{folder} holds no {' or '.join(suffixes)} file")
    return files


def output_name(source: Path) -> str:
    """A file's stem or a folder's name, also for `.`. Symbolic links are not resolved."""
    return Path(os.path.abspath(source)).name if source.is_dir() else source.stem


def repeated_name(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
