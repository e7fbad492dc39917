"""The input features of the reflection networks, computed from Stokes images (B, 3 Stokes, 3 colours, H, W)."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.polarization.stokes import intensities_from_stokes

CUE_CHANNELS = 22  # at half size
_RATIO_BINS = (-0.45, -0.2, -0.07, 0.0, 0.07, 0.15, 0.25, 0.37, 0.52, 0.7, 0.9)
_DARK = 0.03  # of the mean light


def standardised(stokes: Tensor) -> tuple[Tensor, Tensor]:
    """Scale to a mean intensity of 1, and rotate the dominant polarization onto +S1.

    Also returns the original mean intensity (B, 1, 1, 1).
    """
    level, along, across = stokes.mean((2, 3, 4), keepdim=True).unbind(1)
    angle, level = across.atan2(along), level.clamp(min=1e-6)
    cosine, sine = angle.cos() / level, angle.sin() / level
    s0, s1, s2 = stokes.unbind(1)
    return torch.stack([s0.clamp(min=0) / level, cosine * s1 + sine * s2, cosine * s2 - sine * s1], 1), level


def detail(stokes: Tensor) -> Tensor:
    """(B, 9, H, W): the picture, and each colour's DoLP and AoLP as a vector."""
    light = stokes[:, :1] + _DARK
    return torch.cat([light.sqrt() - 1, 3 * (stokes[:, 1:] / light).clamp(-1, 1)], 1).flatten(1, 2)


def cues(stokes: Tensor) -> Tensor:
    """(B, CUE_CHANNELS, H / 2, W / 2): the picture, the four angles, DoLP and AoLP, and edge features."""
    stokes = functional.avg_pool2d(stokes.flatten(1, 2), 2).unflatten(1, (3, 3))
    grey = stokes.mean(2)
    angles = intensities_from_stokes(grey.transpose(0, 1)).transpose(0, 1).clamp(min=0)
    polarized = 3 * (grey[:, 1:] / (grey[:, :1] + _DARK)).clamp(-1, 1)
    strength = polarized[:, :1].hypot(polarized[:, 1:])
    return torch.cat(
        [(torch.cat([stokes[:, 0], angles], 1) + _DARK).sqrt() - 1, polarized, strength, _edge_features(grey)], 1
    )


def _edge_features(grey: Tensor) -> Tensor:
    """An edge belongs either to the scene or to the reflection, so its S1 / S0 gradient ratio is that layer's DoLP.

    Sorted into bins, these ratios show how strongly the pane polarizes, which decides how much to subtract.
    """
    steps = torch.stack(torch.gradient(grey[:, :2], dim=(2, 3)))
    energy, shared = (steps * steps[:, :, :1]).sum(0).split(1, 1)
    ratio = (shared / (energy + 1e-8)).clamp(_RATIO_BINS[0], _RATIO_BINS[-1])
    is_edge = energy / (energy + 1e-3 * (grey[:, :1] + _DARK))
    bins = grey.new_tensor(_RATIO_BINS)[:, None, None]
    return 3 * is_edge * torch.cat([ratio, (1 - (ratio - bins).abs() / (0.07 + 0.2 * bins.abs())).relu()], 1)
