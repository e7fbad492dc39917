"""Linear Stokes images, (..., 3, H, W), and the angle (AoLP) and degree (DoLP) of linear polarization.

S0 is the mean of the four angles. AoLP is counter-clockwise as displayed, in [0, pi).
"""

from __future__ import annotations

import torch
from torch import Tensor


def dolp_from_stokes(stokes: Tensor) -> Tensor:
    s0, s1, s2 = stokes.unbind(-3)
    return torch.hypot(s1, s2).div_(s0).nan_to_num_(nan=0).clamp_(0, 1)


def aolp_from_stokes(stokes: Tensor) -> Tensor:
    _, s1, s2 = stokes.unbind(-3)
    # atan2 of the negated vector, plus pi, is already in [0, 2 pi]. Only an AoLP of exactly pi must wrap to 0.
    aolp_rad = s2.neg().atan2_(s1.neg()).add_(torch.pi).mul_(0.5)
    return aolp_rad.masked_fill_(aolp_rad >= torch.pi, 0)


def stokes_from_intensities(images: Tensor) -> Tensor:
    """(3, ...) from (4, ...), taken through polarizers at 0, 45, 90 and 135 degrees."""
    i0, i45, i90, i135 = images
    return torch.stack([(i0 + i45 + i90 + i135) / 4, (i0 - i90) / 2, (i45 - i135) / 2])


def intensities_from_stokes(stokes: Tensor) -> Tensor:
    s0, s1, s2 = stokes
    return torch.stack([s0 + s1, s0 + s2, s0 - s1, s0 - s2])


def stokes_from_angles(s0: Tensor, aolp_rad: Tensor, dolp: Tensor) -> Tensor:
    s0 = s0.clamp(min=1e-6)  # both clamps preserve the angle of black and of unpolarized pixels
    polarized = s0 * dolp.clamp(min=1e-6)
    return torch.stack([s0, polarized * torch.cos(2 * aolp_rad), polarized * torch.sin(2 * aolp_rad)], -3)


def encode_polarization(stokes: Tensor) -> Tensor:
    """CDPR's network input: [2 DoLP - 1, cos 2 AoLP, sin 2 AoLP]."""
    twice_aolp = 2 * aolp_from_stokes(stokes)
    return torch.stack([2 * dolp_from_stokes(stokes) - 1, torch.cos(twice_aolp), torch.sin(twice_aolp)], -3)
