"""Prepares data in other processes while the device works."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from cdpr_ros.core.errors import CdprError, SettingError

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_workers(
    prepare: Callable[[Job], Result], jobs: Iterable[Job], workers: int, device: torch.device
) -> Iterator[Result]:
    """The results in order, with their arrays turned into tensors. With no workers, this process does the work.

    `jobs` may be endless. `prepare` may use a GPU, but must return its result on the CPU.
    """
    if workers < 0:
        raise SettingError(f"--workers must be 0 or more, not {workers}")
    # A forked process cannot use CUDA.
    spawned = {"multiprocessing_context": "spawn", "prefetch_factor": 4, "worker_init_fn": _use_one_thread}
    options: dict[str, Any] = spawned if workers else {}
    for result in DataLoader(
        _Results(prepare), None, sampler=jobs, num_workers=workers, pin_memory=device.type == "cuda", **options
    ):
        if isinstance(result, CdprError):
            raise result
        yield result


class _Results(Dataset[Any]):
    def __init__(self, prepare: Callable[[Any], Any]) -> None:
        self._prepare = prepare

    def __getitem__(self, job: Any) -> Any:
        try:
            return self._prepare(job)
        except CdprError as error:  # if a worker raised it, DataLoader would add a traceback to its message
            return error


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)
