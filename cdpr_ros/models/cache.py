"""Keeps what takes long to build in `~/.cache/cdpr_ros`."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from zipfile import ZipFile

from cdpr_ros.core.writing import atomically

LASTING = "lasting-"  # starts the name of something small that never has to make room
_MAX_BYTES = 10**9


def cache_key(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, or has returned before under this name."""
    path = _folder() / f"{name}.zip"
    with suppress(Exception), ZipFile(path) as archive:  # a damaged file raises one of many errors
        with suppress(OSError):
            path.touch()
        return archive.read(name)
    content = build()
    with suppress(OSError):  # a robot's home may be read-only
        with atomically(path) as file, ZipFile(file, "w") as archive:
            archive.writestr(name, content)
        _make_room()
    return content


def _make_room() -> None:
    newest_first = sorted(_folder().glob("*.zip"), key=os.path.getmtime, reverse=True)
    for path, total in zip(newest_first, accumulate(map(os.path.getsize, newest_first)), strict=True):
        if total > _MAX_BYTES and not path.name.startswith(LASTING):
            path.unlink()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cdpr_ros")
