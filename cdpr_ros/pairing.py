"""Finds the message of another topic that belongs to a frame."""

from __future__ import annotations

import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")

_JUMP_BACK_NS = 500_000_000


class StampedBuffer(Generic[Item]):
    """The latest items of a topic. One thread adds while another looks up."""

    def __init__(self, length: int = 30) -> None:
        self._items: deque[tuple[int, Item]] = deque(maxlen=length)
        self._added = threading.Condition()

    def add(self, stamp_ns: int, item: Item) -> None:
        with self._added:
            if self._items and stamp_ns < self._items[-1][0] - _JUMP_BACK_NS:  # a bag has looped
                self._items.clear()
            self._items.append((stamp_ns, item))
            self._added.notify_all()

    def nearest(self, stamp_ns: int, wait_s: float = 0.0) -> tuple[float, Item] | None:
        """The item nearest in time and its offset in seconds. Waits while a nearer one may still be on its way."""
        with self._added:
            self._added.wait_for(lambda: self._items and self._items[-1][0] >= stamp_ns, wait_s)
            if not self._items:
                return None
            found_ns, item = min(reversed(self._items), key=lambda entry: abs(entry[0] - stamp_ns))
            return (found_ns - stamp_ns) / 1e9, item
