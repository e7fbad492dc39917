"""Simulates a reflecting pane between the camera and a scene, with Fresnel's equations."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.resampling import pixel_grid, resize, scaled
from cdpr_ros.datasets.pictures import Pairs
from cdpr_ros.polarization.mosaic import Pattern, demosaic_by_colour
from cdpr_ros.polarization.stokes import intensities_from_stokes, stokes_from_intensities
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.simulation.fresnel import incidence, mosaic_from_stokes, reflectances
from cdpr_ros.simulation.polarization_camera import recorded, with_shot_noise

_NO_PANE_SHARE, _PART_PANE_SHARE = 0.27, 0.08


def training_pairs(pairs: Pairs, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """Stokes and clean light. Each plain picture is seen through a pane that reflects its neighbour in the batch."""
    scene = pairs.stokes.where(rng.chance(0.5)[..., None], pairs.stokes.roll(1, 2))
    has_pane = ~rng.chance(_NO_PANE_SHARE)
    # The scene's own gloss is polarized too, and has to stay.
    gloss = (rng.chance(0.5) * rng.uniform(0, 1)).where(has_pane, rng.uniform(0.4, 1.1))
    scene = torch.cat([scene[:, :1], scene[:, 1:] * gloss[..., None]], 1)
    cover = has_pane * (8 * rng.noise(1, grain_px=200) + 2).clamp(0, 1).where(rng.chance(_PART_PANE_SHARE), 1)
    stokes, clean = photographed(*through_pane(scene, pairs.clean.roll(1, 0).flip(3), cover, rng), rng)
    is_measured = pairs.is_measured.view(-1, 1, 1, 1) > 0
    return pairs.stokes.where(is_measured[..., None], stokes), pairs.clean.where(is_measured, clean)


def through_pane(scene: Tensor, room: Tensor, cover: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """Put Stokes `scene` behind a pane that reflects the image `room` where `cover` is 1.

    Returns the mixed Stokes image, and the light transmitted from the scene alone.
    """
    tilt, azimuth = rng.uniform(math.radians(15), math.radians(72)), rng.uniform(0, 2 * math.pi)
    normal = torch.cat([tilt.sin() * azimuth.cos(), tilt.sin() * azimuth.sin(), -tilt.cos()], 1)
    reach = rng.uniform(0, 0.22) * rng.chance(0.6)
    cosine, axis = incidence(normal, functional.pad(reach * pixel_grid(room), (0, 0, 0, 0, 0, 1), value=1))
    has_two_faces = rng.chance(0.7)
    s_reflectance, p_reflectance = (
        cover * torch.where(has_two_faces, 2 * r / (1 + r), r) for r in reflectances(cosine)
    )
    reflected, polarized = (
        (s_reflectance + p_reflectance) / 2,
        (axis * (s_reflectance - p_reflectance) / 2 * rng.uniform(0.9, 1))[:, :, None],
    )

    transmitted, reflection = (1 - reflected) * scene[:, 0], _degrade_reflection(room, rng)
    strength = 10 ** rng.uniform(-1.0, 0.2) * _mean(transmitted) / _mean(reflection * reflected).clamp(min=1e-4)
    reflection = reflection * strength.clamp(max=1e3)
    polarization = polarized * (reflection - scene[:, 0])[:, None] + (1 - reflected)[:, None] * scene[:, 1:]
    return torch.cat([(transmitted + reflected * reflection)[:, None], polarization], 1), transmitted


def exposed(stokes: Tensor, clean: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """Apply a random exposure that puts the brightest parts near full scale, and sometimes beyond."""
    brightest = (stokes[:, 0] + stokes[:, 1].hypot(stokes[:, 2])).amax(1)[:, ::3, ::3].flatten(1).quantile(0.995, dim=1)
    gain = rng.uniform(0.35, 1.05) / brightest.clamp(min=1e-4).view(-1, 1, 1, 1)
    return stokes * gain[..., None], clean * gain


def photographed(stokes: Tensor, clean: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """Simulate the camera. A third of the batch each gets a colour sensor, a mono sensor and a downscaled image."""
    stokes, clean = exposed(stokes, clean, rng)
    is_mono = (torch.arange(len(clean), device=clean.device) % 3 == 1).view(-1, 1, 1, 1)
    stokes, clean = stokes.mean(2, True).where(is_mono[..., None], stokes), clean.mean(1, True).where(is_mono, clean)
    grain = 10 ** rng.uniform(-2.4, -1.6) * rng.noise(1)
    for first, pattern in enumerate((Pattern("rggb"), Pattern())):
        stacked = stokes[first::3].permute(1, 2, 0, 3, 4).flatten(2, 3)  # one tall frame
        raw = recorded(mosaic_from_stokes(stacked, pattern), grain[first::3].flatten(0, 2))
        decoded = demosaic_by_colour(raw, pattern, 1, 1)
        stokes[first::3] = decoded.unflatten(2, (-1, clean.shape[2])).permute(2, 0, 1, 3, 4)
    angles = intensities_from_stokes(stokes[2::3].transpose(0, 1))
    grain = (10 ** rng.uniform(-3.2, -1.9) * rng.noise(12))[2::3].unflatten(1, (4, 3)).transpose(0, 1)
    stokes[2::3] = stokes_from_intensities(with_shot_noise(angles, grain)).transpose(0, 1)
    return stokes, clean.clamp(0, 1)


def _degrade_reflection(room: Tensor, rng: BatchRng) -> Tensor:
    """Out of focus, doubled by the pane's back face, and tinted."""
    size = room.shape[2], room.shape[3]
    soft, blurred = (resize(resize(room, scaled(size, factor)), size) for factor in (0.5, 0.15))
    room = torch.lerp(room.where(rng.chance(0.5), soft), blurred, rng.uniform(-1, 1.3).clamp(0, 1))
    grid = pixel_grid(room) + rng.normal(0, 8 / max(size), 2)
    ghost = functional.grid_sample(room, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)
    return (room + rng.chance(0.4) * rng.uniform(0.3, 0.9) * ghost) * rng.normal(0, 0.15, 3).exp()


def _mean(maps: Tensor) -> Tensor:
    return maps.mean((1, 2, 3), keepdim=True)
