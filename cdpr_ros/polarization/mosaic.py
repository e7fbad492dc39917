"""Demosaicing as one convolution.

Each polarizer angle of each colour is interpolated to the same positions before they are subtracted.
Taken straight from neighbouring pixels, every brightness gradient would read as polarization.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

ANGLES_DEG = np.array([[90, 45], [135, 0]])


@dataclass(frozen=True)
class Pattern:
    """Which filter lies over which pixel."""

    bayer: str = ""  # colours of the four 2 x 2 cells of a block; empty for a mono sensor
    offset: tuple[int, int] = (0, 0)  # (x, y) of the first pixel on the sensor

    @property
    def period(self) -> int:
        return 4 if self.bayer else 2


def demosaic(raw: Tensor, pattern: Pattern, step: int) -> tuple[Tensor, Tensor]:
    """Light (1 or 3, H / step, W / step) and grey Stokes (3, H / step, W / step) of a float mosaic (H, W).

    `step` is 1, 2 or 4 and divides both sides.
    """
    block = max(pattern.period, step)
    height, width = raw.shape
    planes = functional.pixel_unshuffle(_pad_to_blocks(raw, pattern.period, block)[None, None], block)
    planes = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    phases = functional.conv2d(planes, _kernel(pattern, step, raw.device))
    channels = functional.pixel_shuffle(phases, block // step)[0, :, : height // step, : width // step]
    light = channels[:-2]
    return light, torch.cat([light.mean(0, keepdim=True), channels[-2:]])


def _pad_to_blocks(raw: Tensor, period: int, block: int) -> Tensor:
    for axis in (0, 1):
        if missing := -raw.shape[axis] % block:
            raw = torch.cat([raw, raw.narrow(axis, raw.shape[axis] - period, missing)], axis)
    return raw


@lru_cache(maxsize=16)
def _kernel(pattern: Pattern, step: int, device: torch.device) -> Tensor:
    """Weights from 3 x 3 blocks of raw pixels to each colour's S0, then grey S1 and S2, at each output position."""
    block = max(pattern.period, step)
    position = np.arange(-block, 2 * block)
    rows, columns = np.meshgrid(position + pattern.offset[1], position + pattern.offset[0], indexing="ij")
    angle = ANGLES_DEG[rows % 2, columns % 2]
    colour = np.array(list(pattern.bayer or "gggg")).reshape(2, 2)[rows // 2 % 2, columns // 2 % 2]
    sites = np.array(
        [[(colour == c) & (angle == a) for a in (0, 45, 90, 135)] for c in ("rgb" if pattern.bayer else "g")]
    )

    centres = np.arange(0, block, step) + (step - 1) / 2
    tent = (1 - np.abs(position - centres[:, None]) / block).clip(0)
    weights = np.einsum("py,qx,cayx->acpqyx", tent, tent, sites)
    i0, i45, i90, i135 = weights / weights.sum((-2, -1), keepdims=True)
    s0, s1, s2 = (i0 + i45 + i90 + i135) / 4, (i0 - i90) / 2, (i45 - i135) / 2
    kernel = np.concatenate([s0, s1.mean(0, keepdims=True), s2.mean(0, keepdims=True)])
    return functional.pixel_unshuffle(
        torch.tensor(kernel, dtype=torch.float32, device=device).flatten(0, 2)[:, None], block
    )


def shows_colour_filter(raw: Tensor) -> bool:
    """Whether the 2 x 2 cells of a float mosaic differ in the regular way that a Bayer filter causes.

    A perfectly grey scene on a colour sensor reads as mono, which then decodes to the same picture.
    """
    window = torch.hann_window(10, periodic=False, device=raw.device)[1:-1]
    if min(raw.shape) < 4 * len(window):
        return False
    alternating = window * (-1) ** torch.arange(len(window), device=raw.device)
    waves = torch.stack([torch.outer(y, x) for y in (window, alternating) for x in (window, alternating)])
    patches = functional.conv2d(functional.avg_pool2d(raw[None], 2), waves[:, None], stride=len(window))
    brightness, ripple = patches[0], patches[1:]
    # Noise and texture ripple too, but not in step from one patch to the next.
    in_step = (ripple[:, 1:, 1:] * ripple[:, :-1, :-1]).sum(0)
    by_chance = 4 * in_step.std() / in_step.numel() ** 0.5
    return bool(in_step.mean() > by_chance + 0.004**2 * brightness.square().mean())
