"""Linear Stokes images, (..., 3, H, W), and what follows from them.

S0 is the mean of the four angles. AoLP is counter-clockwise as displayed, in [0, pi).
"""

from __future__ import annotations

import torch
from torch import Tensor

_DARKEST = 1e-12


def dolp_from_stokes(stokes: Tensor) -> Tensor:
    s0, s1, s2 = stokes.unbind(-3)
    return (torch.hypot(s1, s2) / s0.clamp(min=_DARKEST)).clamp(max=1)


def aolp_from_stokes(stokes: Tensor) -> Tensor:
    _, s1, s2 = stokes.unbind(-3)
    aolp_rad = (torch.atan2(s2, s1) / 2).remainder(torch.pi)
    return aolp_rad.masked_fill(aolp_rad >= torch.pi, 0)  # a tiny negative angle rounds up to pi


def stokes_from_angles(s0: Tensor, aolp_rad: Tensor, dolp: Tensor) -> Tensor:
    s0 = s0.clamp(min=1e-6)  # both floors keep the angle of black and of unpolarized pixels
    polarized = s0 * dolp.clamp(min=1e-6)
    return torch.stack([s0, polarized * torch.cos(2 * aolp_rad), polarized * torch.sin(2 * aolp_rad)], -3)


def encode_polarization(stokes: Tensor) -> Tensor:
    """CDPR's network input: [2 DoLP - 1, cos 2 AoLP, sin 2 AoLP]."""
    twice_aolp = 2 * aolp_from_stokes(stokes)
    return torch.stack([2 * dolp_from_stokes(stokes) - 1, torch.cos(twice_aolp), torch.sin(twice_aolp)], -3)
