"""Keeps frames on the training device, since making one costs far more than learning from it."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
from accelerate import PartialState
from tqdm import tqdm

from cdpr_ros.training.recipes import TrainRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.sources import Source


class Pool:
    """A step always gets the same frames, so a continued run sees what an unbroken one would."""

    def __init__(self, source: Source, capacity: int, recipe: TrainRecipe) -> None:
        self._source, self._recipe, self._process = source, recipe, PartialState()
        self._capacity = min(capacity, len(source))
        self._held: Samples | None = None
        self._first_held = -1

    def batch(self, step: int, count: int) -> Samples:
        process, capacity = self._process, self._capacity
        filling = step * count // (capacity * self._recipe.reuse) * process.num_processes + process.process_index
        first = filling * capacity % len(self._source)
        if first != self._first_held:
            self._fill(first)
        places = (divmod(place, capacity) for place in range(step * count, (step + 1) * count))
        rows = [_order(capacity, self._recipe.seed, process.process_index, epoch)[place] for epoch, place in places]
        chosen = torch.tensor(rows).to(process.device, non_blocking=True)
        assert self._held
        return Samples._make(field[chosen].float() for field in self._held)

    def _fill(self, first: int) -> None:
        indices = [index % len(self._source) for index in range(first, first + self._capacity)]
        device = self._process.device
        samples = self._source.samples(indices, (self._recipe.height, self._recipe.width), device)
        quiet = not self._process.is_main_process
        for row, sample in enumerate(tqdm(samples, total=len(indices), unit="frame", leave=False, disable=quiet)):
            self._held = self._held or Samples._make(
                field.new_empty(self._capacity, *field.shape[1:], device=device) for field in sample
            )
            for held, field in zip(self._held, sample, strict=True):
                held[row].copy_(field[0], non_blocking=True)
        self._first_held = first


@lru_cache(maxsize=4)
def _order(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
