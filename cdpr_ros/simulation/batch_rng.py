"""The random numbers of one training step."""

from __future__ import annotations

import torch
from torch import Tensor

from cdpr_ros.core.resampling import resize, scaled


class BatchRng:
    """Draws random values for each frame of a batch, in shapes that broadcast against its maps."""

    def __init__(self, maps: Tensor, seed: int) -> None:
        """`maps` (B, C, H, W) gives the batch's size and device."""
        self._count, self._size = len(maps), (maps.shape[2], maps.shape[3])
        self.generator = torch.Generator(maps.device).manual_seed(seed)

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        return self._empty(channels, 1, 1).uniform_(low, high, generator=self.generator)

    def normal(self, mean: float, deviation: float, channels: int = 1) -> Tensor:
        return self._empty(channels, 1, 1).normal_(mean, deviation, generator=self.generator)

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def noise(self, channels: int, grain_px: float = 1.0) -> Tensor:
        return resize(self.gaussian(channels, *scaled(self._size, 1 / grain_px)), self._size)

    def gaussian(self, *shape: int) -> Tensor:
        return self._empty(*shape).normal_(generator=self.generator)

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(self._count, *shape, device=self.generator.device)
