"""Simulates a polarization camera on a traced scene."""

from __future__ import annotations

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from cdpr_ros.polarization.mosaic import Pattern
from cdpr_ros.simulation.fresnel import mosaic_from_stokes

FULL_WELL_ELECTRONS = 10_000  # of an IMX250


def record_mosaic(stokes: Tensor, scale: int, pattern: Pattern, rng: Generator) -> Tensor:
    """The 8-bit raw frame, `scale` times the size of `stokes` (3, 3, H, W), with automatic exposure."""
    stokes = stokes if pattern.bayer else stokes.mean(1, keepdim=True)
    stokes = stokes * (rng.uniform(0.45, 0.9) / stokes[0, :, ::4, ::4].amax(0).quantile(0.97).clamp(min=1e-6))
    light = mosaic_from_stokes(functional.interpolate(stokes, scale_factor=scale, mode="bicubic"), pattern)
    generator = torch.Generator(light.device).manual_seed(int(rng.integers(2**62)))
    noise = torch.empty_like(light).normal_(generator=generator)
    return (255 * recorded(light, noise / FULL_WELL_ELECTRONS**0.5)).round().to(torch.uint8)


def recorded(light: Tensor, grain: Tensor) -> Tensor:
    """Quantize to 8 bits, with shot noise that is `grain` at full scale."""
    return (255 * with_shot_noise(light, grain)).round() / 255


def with_shot_noise(light: Tensor, grain: Tensor) -> Tensor:
    return (light + grain * light.clamp(min=0).sqrt()).clamp(0, 1)
