"""Keeps torch's threads usable on a computer that has other work, as a robot's does."""

from __future__ import annotations

import os


def limit_spinning() -> None:
    """OpenMP reads this once, so call it before torch is imported.

    By default a waiting thread spins for milliseconds. If another process has a core, that is the time in which the
    awaited thread should have run, and a frame takes many times as long.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
