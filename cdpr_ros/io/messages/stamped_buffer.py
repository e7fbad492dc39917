"""Finds the messages of another topic that belong to a frame, by their time stamps."""

from __future__ import annotations

import threading
from bisect import bisect_left, insort
from operator import itemgetter
from typing import Generic, TypeVar

Item = TypeVar("Item")

_JUMP_BACK_NS = 500_000_000
_STAMP = itemgetter(0)


class StampedBuffer(Generic[Item]):
    """The latest items of a topic, sorted by stamp. One thread may add while another looks up."""

    def __init__(self, length: int = 30) -> None:
        self._length = length
        self._items: list[tuple[int, Item]] = []
        self._added = threading.Condition()

    def add(self, stamp_ns: int, item: Item) -> None:
        with self._added:
            if self._items and stamp_ns < self._items[-1][0] - _JUMP_BACK_NS:  # a bag has looped
                self._items.clear()
            index = bisect_left(self._items, stamp_ns, key=_STAMP)
            if index < len(self._items) and self._items[index][0] == stamp_ns:
                del self._items[index]
            insort(self._items, (stamp_ns, item), key=_STAMP)
            del self._items[: -self._length]
            self._added.notify_all()

    def around(self, stamp_ns: int, wait_s: float = 0.0) -> list[tuple[int, Item]]:
        """The two stamped items on either side of this time, or else the first or last two.

        It waits up to `wait_s` for an item that is not older than `stamp_ns`.
        """
        with self._added:
            self._added.wait_for(lambda: self._items and self._items[-1][0] >= stamp_ns, wait_s)
            first = max(0, min(bisect_left(self._items, stamp_ns, key=_STAMP) - 1, len(self._items) - 2))
            return self._items[first : first + 2]

    def nearest(self, stamp_ns: int, wait_s: float = 0.0) -> tuple[float, Item] | None:
        """The offset in seconds of the item that is nearest in time, and that item."""
        if not (candidates := self.around(stamp_ns, wait_s)):
            return None
        found_ns, item = min(reversed(candidates), key=lambda entry: abs(entry[0] - stamp_ns))
        return (found_ns - stamp_ns) / 1e9, item
