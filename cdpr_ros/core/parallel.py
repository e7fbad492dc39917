"""Prepares data in other processes while the device works."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, default_convert

from cdpr_ros.core.errors import CdprError, SettingError

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_workers(
    prepare: Callable[[Job], Result], jobs: Sequence[Job], workers: int, device: torch.device
) -> Iterator[Result]:
    """The results in order, with their arrays turned into tensors. With no workers, this process does the work."""
    if workers < 0:
        raise SettingError(f"--workers must be 0 or more, not {workers}")
    loader: DataLoader[Any] = DataLoader(
        jobs,  # type: ignore[arg-type]
        batch_size=1,
        collate_fn=partial(_as_tensors, prepare),
        num_workers=workers,
        pin_memory=device.type == "cuda",
    )
    for result in loader:
        if isinstance(result, CdprError):
            raise result
        yield result


def _as_tensors(prepare: Callable[[Job], Any], batch: list[Job]) -> Any:
    try:
        return default_convert(prepare(batch[0]))
    except CdprError as error:  # if a worker raised it, DataLoader would add a traceback to its message
        return error
