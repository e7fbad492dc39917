"""The restoration network: a small U-Net, guided by the prior, that predicts how much polarized light to subtract."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.models.reflection.cues import CUE_CHANNELS, cues, detail
from cdpr_ros.models.reflection.prior import TOKEN_WIDTH

CELL = 16  # stride in pixels of the coarsest level, and of the guide
_WIDTHS = (1, 2, 3, 4)  # times `channels`, at 1/2, 1/4, 1/8 and 1/16 of the input
_WEIGHTS = 5


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(self.first(maps).relu())


class Restorer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        widths = [channels * factor for factor in _WIDTHS]
        pairs = list(pairwise(widths))
        self.detail, self.cues = nn.Conv2d(9, channels, 4, stride=2, padding=1), nn.Conv2d(CUE_CHANNELS, channels, 1)
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(fine, coarse, 2, stride=2), _Residual(coarse)) for fine, coarse in pairs
        )
        self.narrowing = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs)
        self.up = nn.ModuleList(_Residual(width) for width in widths)
        self.guides = nn.ModuleList(nn.Conv2d(TOKEN_WIDTH, 2 * width, 1) for width in widths[1:])
        self.weights, self.residue = nn.Conv2d(channels, _WEIGHTS, 1), nn.Conv2d(channels, 12, 3, padding=1)
        for weight in (*self.weights.parameters(), *self.residue.parameters()):
            nn.init.zeros_(weight)  # the untrained network is the identity

    def forward(self, stokes: Tensor, guide: Tensor) -> Tensor:
        """The transmitted light (B, 3, H, W), from standardised `stokes` and the prior at 1 / CELL of their size."""
        skips = [
            self.detail(self._to_network_format(detail(stokes))) + self.cues(self._to_network_format(cues(stokes)))
        ]
        for downsample in self.down:
            skips.append(downsample(skips[-1].relu()))
        maps = skips.pop()
        for level in reversed(range(len(skips))):
            scale, shift = self.guides[level](self._to_network_format(_upsample(guide, maps))).chunk(2, 1)
            maps = self.narrowing[level](self.up[level + 1](maps + maps * scale + shift))
            maps = skips[level] + _upsample(maps, skips[level]).to(maps.dtype)
        maps = self.up[0](maps)
        return _subtract_reflection(
            stokes, self.weights(maps).float(), functional.pixel_shuffle(self.residue(maps).float(), 2)
        )

    def _to_network_format(self, maps: Tensor) -> Tensor:
        return maps.to(self.cues.weight.dtype, memory_format=torch.channels_last)


def _subtract_reflection(stokes: Tensor, weights: Tensor, residue: Tensor) -> Tensor:
    """Nearly all of the result is a smooth blend of measured light, which leaves little room to invent detail."""
    s0, s1, s2 = stokes.unbind(1)
    dimming, along, across, grey_along, by_strength = _upsample(weights.contiguous(), s0).split(1, 1)
    reflection = along * s1 + across * s2 + grey_along * s1.mean(1, keepdim=True) + by_strength * s1.hypot(s2)
    return s0 - 0.3 * dimming * s0 - reflection + 0.1 * residue * (s0 + 0.01).sqrt()


def _upsample(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear")
