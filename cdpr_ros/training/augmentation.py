"""Random changes to a sample that a real camera or scene could also have caused."""

from __future__ import annotations

from dataclasses import fields, replace

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from cdpr_ros.polarization.display import balance_white, normalise_exposure, to_display
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.resampling import resize, resize_nearest, scaled
from cdpr_ros.training.samples import Sample


def mirrored(sample: Sample) -> Sample:
    """Left for right. AoLP becomes pi - AoLP, which negates S2."""
    flipped = Sample(**{field.name: getattr(sample, field.name).flip(-1) for field in fields(sample)})
    negate_x = torch.tensor([-1.0, 1.0, 1.0])[:, None, None]
    return replace(
        flipped,
        polarized=flipped.polarized * -negate_x[:2],
        rays=flipped.rays * negate_x,
        normals=flipped.normals * negate_x,
    )


def zoomed(sample: Sample, factor: float, rng: Generator) -> Sample:
    """A window of the enlarged frame. The rays go with it, so the geometry stays true."""
    height, width = sample.rays.shape[-2:]
    larger = scaled((height, width), factor)
    top, left = rng.integers(larger[0] - height + 1), rng.integers(larger[1] - width + 1)

    def window(maps: Tensor) -> Tensor:
        return resize(maps, larger)[:, top : top + height, left : left + width]

    smooth = Sample(**{field.name: window(getattr(sample, field.name)) for field in fields(sample)})
    nearest_m = resize_nearest(sample.depth_m, larger)[:, top : top + height, left : left + width]
    at_edge = (smooth.depth_m - nearest_m).abs() > 0.004 * nearest_m
    return replace(smooth, depth_m=torch.where(at_edge, nearest_m, smooth.depth_m), support=smooth.support.floor())


def photographed(sample: Sample, rng: Generator) -> tuple[Tensor, Tensor]:
    """The network's RGB and polarization inputs, as some other camera would have recorded the sample."""
    u = rng.uniform
    size = sample.light.shape[-2], sample.light.shape[-1]

    def noise(channels: int, grain: float = 1.0) -> Tensor:
        return resize(torch.from_numpy(rng.standard_normal((channels, *scaled(size, 1 / grain)), "float32")), size)

    light = sample.light[rng.permutation(3)] if rng.random() < 0.5 else sample.light
    grey = light.mean(0, keepdim=True)
    is_mono = rng.random() < 0.2
    light = torch.lerp(grey, light, 0 if is_mono else u(0.6, 1.6)).clamp(min=0)
    shading = torch.exp(u(0, 0.4) * noise(1, grain=100))
    # Real surfaces are dustier than rendered ones, and real polarizers leak.
    polarized = sample.polarized * u(0.5, 1.15) + u(0, 0.01) * noise(2, grain=100)
    maps = torch.cat([light, polarized * grey]) * shading
    maps = torch.lerp(maps, _blurred(maps), u(-1.0, 0.7))  # from sharpened to soft

    deviation = 10 ** u(-2.6, -1.4) * (maps[:3].mean(0).clamp(min=0) + 0.01).sqrt()
    if rng.random() < 0.35:  # caustics sparkle in and around glass; blotches elsewhere keep that from being a cue
        near_glass = resize(resize(sample.glass, scaled(size, 1 / 24)), size)
        deviation = deviation + u(0, 0.13) * grey * (near_glass + 0.4 * noise(1, grain=50).clamp(min=0))
    grain = u(1, 1.7)
    light = (maps[:3] + deviation * noise(1 if is_mono else 3, grain)).clamp(min=0)
    stokes = torch.cat([light.mean(0, keepdim=True), maps[3:] + u(0.2, 1) * deviation * noise(2, grain)])

    if not is_mono:
        light = light * torch.from_numpy(rng.lognormal(0, 0.1, (3, 1, 1))).float()
        light = balance_white(light) if rng.random() < 0.5 else light
    rgb = to_display(normalise_exposure(light) * rng.lognormal(0.12, 0.3)) ** rng.lognormal(0.08, 0.2)
    return rgb, encode_polarization(stokes)


def corrupted(polarization: Tensor, deviation: float, rng: Generator) -> Tensor:
    """The paper's noise test."""
    noise = torch.from_numpy(rng.standard_normal(polarization.shape, "float32"))
    return (polarization + deviation * noise).clamp(-1, 1)


def _blurred(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)
