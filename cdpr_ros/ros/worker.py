"""Runs slow work in a thread outside the executor, always on the latest item."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Generic, TypeVar

import torch

Item = TypeVar("Item")


@contextmanager
def single_threaded_torch() -> Iterator[None]:
    """Limit torch to one thread, for work outside the worker thread.

    OpenMP creates a thread pool for each calling thread. With more pool threads than cores, they sleep between
    operations, and waking them slows the worker by half.
    """
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(count)


class LatestOnlyWorker(Generic[Item]):
    """Keeps only the latest item. With a queue, latency would grow whenever the camera is faster than the model."""

    def __init__(self, work: Callable[[Item], None]) -> None:
        self._work = work
        self._pending: Item | None = None
        self._tasks = deque[Callable[[], None]]()
        self._stopped = False
        self._started_at: float | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="cdpr_worker", daemon=True)
        self._thread.start()

    @property
    def busy_for_s(self) -> float:
        """How long the current item or task has been in progress; 0 while there is none."""
        started_at = self._started_at
        return 0.0 if started_at is None else time.monotonic() - started_at

    def submit(self, item: Item) -> bool:
        """Returns whether an item that was still waiting has been dropped for this one."""
        with self._changed:
            dropped, self._pending = self._pending is not None, item
            self._changed.notify()
        return dropped

    def enqueue(self, task: Callable[[], None]) -> None:
        """A task goes before the next item, and is never dropped."""
        with self._changed:
            self._tasks.append(task)
            self._changed.notify()

    def stop(self) -> None:
        """Returns once the item in progress and all tasks are done."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or self._tasks or self._pending is not None)
                task = self._tasks.popleft() if self._tasks else None
                item, self._pending = (None, self._pending) if task else (self._pending, None)
            if task:
                self._timed(task)
            elif self._stopped or item is None:
                return
            else:
                self._timed(partial(self._work, item))

    def _timed(self, work: Callable[[], None]) -> None:
        self._started_at = time.monotonic()
        work()
        self._started_at = None
