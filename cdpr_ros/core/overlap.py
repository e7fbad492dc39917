"""Reads the next input and writes the last result while the present one is computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Input = TypeVar("Input")
Result = TypeVar("Result")


def overlapped(
    jobs: Sequence[Job],
    read: Callable[[Job], Input],
    compute: Callable[[Input], Result],
    write: Callable[[Job, Result], None],
) -> Iterator[tuple[Job, BaseException | None]]:
    """Each job in order, with its error if one of its steps failed. Only `compute` runs on this thread."""
    with ThreadPoolExecutor(1) as files:
        readings = (files.submit(read, job) for job in jobs)
        reading, previous = next(readings, None), list[tuple[Job, Future[None]]]()
        for job in jobs:
            assert reading
            current, reading, writing = reading, next(readings, None), Future[None]()
            try:
                writing = files.submit(write, job, compute(current.result()))
            except Exception as error:
                writing.set_exception(error)
            yield from ((done, outcome.exception()) for done, outcome in previous)
            previous = [(job, writing)]
        yield from ((done, outcome.exception()) for done, outcome in previous)
