"""Atomic file writes, so that a reader never sees a partial file."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cdpr_ros.core.errors import InputError


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` when the block completes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".unfinished-{path.name}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        if unfinished.is_dir():  # on a full disk, it would keep the last free space
            shutil.rmtree(unfinished)
        unfinished.unlink(missing_ok=True)


def require_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already, and is not overwritten")


def write_json(path: Path, fields: dict[str, Any]) -> None:
    with atomically(path) as file:
        file.write_text(json.dumps(fields, indent=2) + "\n")
