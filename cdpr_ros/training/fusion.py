"""The ways of joining RGB and polarization that the paper compares. Only `learned` is ever run on a robot."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from cdpr_ros.models.gate import Gate
from cdpr_ros.training.recipes import GATES


def fuse(
    kind: str,
    rgb: Tensor,
    polarization: Tensor,
    encode: Callable[[Tensor], Tensor],
    gate: Gate,
    generator: torch.Generator,
) -> tuple[Tensor, Tensor | None]:
    """The latent of two images (B, 3, H, W), and the weight that polarization has in it where two are blended."""
    single = {"rgb": rgb, "polarization": polarization, "early": (rgb + polarization) / 2}
    if kind in single:
        return encode(single[kind]), None
    rgb, polarization = encode(rgb), encode(polarization)
    weight = gate(rgb, polarization) if kind in GATES else torch.full_like(rgb[:, :1], 0.5)
    if kind == "random":
        weight.uniform_(generator=generator)
    return torch.lerp(rgb, polarization, weight.to(rgb.dtype)), weight
