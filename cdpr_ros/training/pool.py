"""Keeps frames on the training device, since making one costs far more than learning from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import PartialState
from tqdm import tqdm

from cdpr_ros.core.resampling import Size
from cdpr_ros.training.recipes import TrainRecipe

Batch = Any  # a NamedTuple of tensors with one row for each frame, of which the first is (B, C, H, W)

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Source(Protocol):
    def __len__(self) -> int: ...

    def samples(self, indices: Iterable[int], size: Size, device: torch.device) -> Iterator[Batch]:
        """Batches of one."""


def batches(sources: Sequence[Source], shares: Sequence[float], recipe: TrainRecipe, first: int) -> Iterator[Batch]:
    """Batch number `first` and all after it. A number always gives the same frames, so a run can be continued."""
    bounds = np.cumsum(shares) / sum(shares)
    pools = [
        _Pool(source, max(1, round(recipe.pool * share / sum(shares))), recipe)
        for source, share in zip(sources, shares, strict=True)
    ]

    def counts(start: int, stop: int) -> np.ndarray:
        """Unlike chance, this sequence keeps every stretch of draws close to the shares."""
        return np.bincount(np.searchsorted(bounds, np.arange(start, stop) * _GOLDEN_RATIO % 1), minlength=len(pools))

    drawn = counts(0, first * recipe.batch)
    while True:
        wanted = counts(drawn.sum(), drawn.sum() + recipe.batch)
        parts = [pool.take(range(at, at + more)) for pool, at, more in zip(pools, drawn, wanted, strict=True) if more]
        drawn += wanted
        yield parts[0]._make(map(torch.cat, zip(*parts, strict=True)))


class _Pool:
    """Holds a whole source if it fits. Otherwise it is a window that slides over the source while frames are made."""

    def __init__(self, source: Source, capacity: int, recipe: TrainRecipe) -> None:
        self._source, self._recipe, self._process = source, recipe, PartialState()
        self._capacity, self._holds_all = min(capacity, len(source)), capacity >= len(source)
        self._rows = self._capacity + (0 if self._holds_all else recipe.batch)  # a window moves on within a batch
        self._held: Batch = None
        self._incoming: Iterator[Batch] | None = None
        self._next_frame = 0

    def take(self, draws: range) -> Batch:
        capacity, reuse, process = self._capacity, self._recipe.reuse, self._process
        if self._holds_all:
            places = (divmod(draw, capacity) for draw in draws)
            frames = [_order(capacity, self._recipe.seed, process.process_index, epoch)[at] for epoch, at in places]
            self._load(0, capacity)
        else:  # each frame is shown `reuse` times, at even intervals on its way through the window
            frames = [draw // reuse + draw % reuse * capacity // reuse for draw in draws]
            self._load(draws[0] // reuse, max(frames) + 1)
        rows = (torch.tensor(frames) % self._rows).to(process.device, non_blocking=True)
        return self._held._make(field[rows].float() for field in self._held)

    def _load(self, first: int, stop: int) -> None:
        device = self._process.device
        if self._incoming is None:
            indices = range(stop) if self._holds_all else map(self._index, count(first))
            self._incoming, self._next_frame = self._source.samples(indices, self._recipe.size, device), first
        frames = range(self._next_frame, stop)
        quiet = not self._process.is_main_process or len(frames) <= self._recipe.batch
        for frame, sample in zip(
            frames if quiet else tqdm(frames, unit="frame", leave=False), self._incoming, strict=False
        ):
            self._held = self._held or sample._make(
                field.new_empty(self._rows, *field.shape[1:], device=device) for field in sample
            )
            for held, field in zip(self._held, sample, strict=True):
                held[frame % self._rows].copy_(field[0], non_blocking=True)
        self._next_frame = max(self._next_frame, stop)

    def _index(self, frame: int) -> int:
        """Each process starts in its own part of the source."""
        length = len(self._source)
        return (frame + length * self._process.process_index // self._process.num_processes) % length


@lru_cache(maxsize=4)
def _order(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
