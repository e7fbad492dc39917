"""Averages depth over time, but only while nothing moves."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_PATCHES = (24, 32)
_MOTION_THRESHOLD = 0.015  # change of a patch's mean brightness, on a scale of 0 to 1
_MAX_DEPTH_CHANGE = 0.015  # relative to the depth
_WINDOW_FRAMES = 8


class TemporalFilter:
    """A running average over the frames of one stream. Any motion resets it, which prevents ghosting."""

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
        # The reference stays the first static image, so that slow drift accumulates until it counts as motion.
        past_m, first_patches = self._past
        self._frames = min(self._frames + 1, _WINDOW_FRAMES)
        close = (depth_m - past_m).abs() < _MAX_DEPTH_CHANGE * depth_m
        depth_m = torch.where(close, past_m.lerp(depth_m, 1 / self._frames), depth_m)
        self._past = depth_m, first_patches
        return depth_m


def _has_moved(before: Tensor, after: Tensor) -> bool:
    return bool((after - before).abs().max() > _MOTION_THRESHOLD)
