"""Averages depth over time, but only while nothing moves."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_PATCHES = (24, 32)
_STILL_BRIGHTNESS = 0.015  # of the display range, over a patch
_LARGEST_STEP = 0.015  # of the depth
_MEMORY_FRAMES = 8


class TemporalFilter:
    """What carries over between the frames of one stream. Any movement starts it afresh, so nothing leaves a ghost."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._past: tuple[Tensor, Tensor] | None = None
        self._frames = 0

    def apply(self, depth_m: Tensor, rgb: Tensor) -> Tensor:
        patches = functional.adaptive_avg_pool2d(rgb, _PATCHES)
        if self._past is None or self._past[0].shape != depth_m.shape or _has_moved(self._past[1], patches):
            self._past, self._frames = (depth_m, patches), 1
            return depth_m
        # The picture stays the first still one, so that a slow drift adds up until it counts as movement.
        past_m, first_patches = self._past
        self._frames = min(self._frames + 1, _MEMORY_FRAMES)
        close = (depth_m - past_m).abs() < _LARGEST_STEP * depth_m
        depth_m = torch.where(close, past_m.lerp(depth_m, 1 / self._frames), depth_m)
        self._past = depth_m, first_patches
        return depth_m


def _has_moved(before: Tensor, after: Tensor) -> bool:
    return bool((after - before).abs().max() > _STILL_BRIGHTNESS)
