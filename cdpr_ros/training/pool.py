"""Keeps frames on the training device, since making one costs far more than learning from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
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

    def samples(self, indices: Sequence[int], size: Size, device: torch.device) -> Iterator[Batch]:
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
        parts = [pool.take(int(at), int(count)) for pool, at, count in zip(pools, drawn, wanted, strict=True) if count]
        drawn += wanted
        yield parts[0]._make(map(torch.cat, zip(*parts, strict=True)))


class _Pool:
    def __init__(self, source: Source, capacity: int, recipe: TrainRecipe) -> None:
        self._source, self._recipe, self._process = source, recipe, PartialState()
        self._capacity = min(capacity, len(source))
        self._held: Batch = None
        self._first_held = -1

    def take(self, drawn: int, count: int) -> Batch:
        """The `count` frames that follow the first `drawn`."""
        process, capacity = self._process, self._capacity
        filling = drawn // (capacity * self._recipe.reuse) * process.num_processes + process.process_index
        first = filling * capacity % len(self._source) if capacity < len(self._source) else 0
        if first != self._first_held:
            self._fill(first)
        places = (divmod(place, capacity) for place in range(drawn, drawn + count))
        rows = [_order(capacity, self._recipe.seed, process.process_index, epoch)[place] for epoch, place in places]
        chosen = torch.tensor(rows).to(process.device, non_blocking=True)
        return self._held._make(field[chosen].float() for field in self._held)

    def _fill(self, first: int) -> None:
        indices = [index % len(self._source) for index in range(first, first + self._capacity)]
        device = self._process.device
        samples = self._source.samples(indices, self._recipe.size, device)
        quiet = not self._process.is_main_process
        for row, sample in enumerate(tqdm(samples, total=len(indices), unit="frame", leave=False, disable=quiet)):
            self._held = self._held or sample._make(
                field.new_empty(self._capacity, *field.shape[1:], device=device) for field in sample
            )
            for held, field in zip(self._held, sample, strict=True):
                held[row].copy_(field[0], non_blocking=True)
        self._first_held = first


@lru_cache(maxsize=4)
def _order(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
