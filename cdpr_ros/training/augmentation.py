"""Random changes to a batch that a real camera or scene could also have caused."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.resampling import Size, pixel_grid, resize, resize_nearest, scaled
from cdpr_ros.polarization.display import balance_white, normalise_exposure, to_display
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.samples import Samples

_MAX_TURN_RAD = 0.2
_STRETCHES = (1, 1, 1, 1, 1, 1, 0.95, 1.15, 1.15, 0.75)


def randomly_reframed(samples: Samples, rng: BatchRng) -> Samples:
    """Many frames keep their pixels, since resampling blurs the truth at edges."""
    kind = rng.uniform(0, 1)
    turn_rad = (kind < 0.3) * rng.uniform(-_MAX_TURN_RAD, _MAX_TURN_RAD)
    is_overhead = samples.table_plane[:, 2, None, None, None] < -0.9  # such a view has no top or bottom
    turn_rad = turn_rad + torch.pi * (is_overhead & rng.chance(0.5))
    zoom = 1 + (kind < 0.5) * rng.uniform(0, 0.25)
    mirror, slide = rng.chance(0.5).flatten(), rng.uniform(-1, 1, 2)
    return reframed(samples, mirror, turn_rad.flatten(), zoom.flatten(), slide, _random_shape(samples, rng))


def _random_shape(samples: Samples, rng: BatchRng) -> Size:
    """About as many pixels as before, in the shape of a wide camera, a nearly square one, or one that is turned."""
    height, width = samples.depth_m.shape[2:]
    stretch = _STRETCHES[rng.generator.initial_seed() % len(_STRETCHES)]
    return max(2, round(height / stretch / 16)) * 16, max(2, round(width * stretch / 16)) * 16


def randomly_mirrored(samples: Samples, rng: BatchRng) -> Samples:
    zero = rng.uniform(0, 0, 2)
    return reframed(samples, rng.chance(0.5).flatten(), zero[:, 0, 0, 0], 1 + zero[:, 0, 0, 0], zero)


def reframed(
    samples: Samples, mirror: Tensor, turn_rad: Tensor, zoom: Tensor, slide: Tensor, size: Size | None = None
) -> Samples:
    """As a mirrored camera, turned clockwise, would see each frame. Rays, normals and AoLP go with the pixels.

    The new view is the largest that fits, narrowed by `zoom`, and `slide` (B, 2; -1 to 1) places it.
    It has `size` pixels, by default as many as before.
    """
    cosine, sine, sign = turn_rad.cos(), turn_rad.sin(), 1 - 2 * mirror
    axes = torch.stack([sign * cosine, sign * sine, -sine, cosine], 1).view(-1, 2, 2)  # rows: the new x and y

    def applied(matrices: Tensor, vectors: Tensor) -> Tensor:
        columns = matrices.reshape(-1, 2, 2, *[1] * (vectors.ndim - 2)).unbind(2)
        return columns[0] * vectors[:, :1] + columns[1] * vectors[:, 1:]

    (height, width), reach = samples.depth_m.shape[2:], samples.view_reach
    size = size or (height, width)
    new_reach = reach * reach.new_tensor([size[1] / width, size[0] / height])
    needed = applied(axes.mT.abs(), new_reach)
    shrink = ((reach / needed).amin(1) / zoom)[:, None]
    shift = (reach - shrink * needed) * slide.flatten(1)
    offsets = applied(axes.mT, (shrink * new_reach)[..., None, None] * pixel_grid(reach.new_empty(size)))
    grid = ((offsets + shift[..., None, None]) / reach[..., None, None]).permute(0, 2, 3, 1)

    def sampled(maps: Tensor, mode: str = "bilinear") -> Tensor:
        return functional.grid_sample(maps, grid, mode, "border", align_corners=False)

    def turned(vectors: Tensor) -> Tensor:
        return torch.cat([applied(axes, vectors[:, :2]), vectors[:, 2:]], 1)

    cosine2, sine2 = (2 * turn_rad).cos(), (2 * turn_rad).sin()
    twice = torch.stack([cosine2, -sine2, sign * sine2, sign * cosine2], 1).view(-1, 2, 2)
    smooth_m, nearest_m = sampled(samples.depth_m), sampled(samples.depth_m, "nearest")
    return Samples(
        light=sampled(samples.light),
        polarized=applied(twice, sampled(samples.polarized)),
        normals=turned(sampled(samples.normals, "nearest")),
        glass=sampled(samples.glass),
        depth_m=smooth_m.where((smooth_m - nearest_m).abs() < 0.004 * nearest_m, nearest_m),
        view_centre=applied(axes, samples.view_centre + shift),
        view_reach=shrink * new_reach,
        table_plane=turned(samples.table_plane),
        sensor_m=sampled(samples.sensor_m, "nearest"),
        sensor_plane=turned(samples.sensor_plane),
        instances=sampled(samples.instances, "nearest"),
        objects=torch.cat([turned(samples.objects[:, :3]), turned(samples.objects[:, 3:])], 1),
    )


def photographed(samples: Samples, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """The network's RGB and polarization inputs, as some other camera would have recorded the samples."""
    light = samples.light.where(rng.chance(0.6), samples.light.roll(1, 1))
    light = light.where(rng.chance(0.7), light.flip(1))
    grey = light.mean(1, keepdim=True)
    light = torch.lerp(grey, light, rng.uniform(0.4, 1.3)).clamp(min=0)
    is_colour = (light - grey).abs().mean((1, 2, 3), keepdim=True) > 1e-3

    # Real surfaces are dustier than rendered ones, real polarizers leak, and real light is a little polarized.
    polarized = samples.polarized * rng.uniform(0.4, 1.2) + rng.uniform(0, 0.01) * rng.noise(2, grain_px=120)
    maps = torch.cat([light, polarized * grey], 1) * (rng.uniform(0, 0.35) * rng.noise(1, grain_px=130)).exp()
    maps = torch.lerp(maps, _blurred(maps), rng.uniform(-1.2, 0.7))  # from sharpened to soft
    maps = _through_a_bad_lens(maps, rng)
    grey = maps[:, :3].mean(1, keepdim=True).clamp(min=0)

    deviation = 10 ** rng.uniform(-2.8, -1.4) * (grey + 10 ** rng.uniform(-3, -1.3)).sqrt()
    blotches = _spread(samples.glass) + 0.4 * rng.noise(1, grain_px=60).clamp(min=0)
    deviation = deviation + rng.chance(0.25) * rng.uniform(0, 0.1) * grey * blotches  # caustics sparkle
    grain = rng.noise(5).where(rng.chance(0.4), 1.4 * rng.noise(5, grain_px=1.7)) * deviation
    light = (maps[:, :3] + grain[:, :3].where(is_colour, grain[:, :1])).clamp(min=0)
    # Data sets that subtract neighbouring pixels show polarization along every edge.
    down, right = torch.gradient(grey, dim=(2, 3))
    at_edges = rng.chance(0.25) * (rng.normal(0, 0.15, 2) * down + rng.normal(0, 0.15, 2) * right)
    stokes = torch.cat([light.mean(1, keepdim=True), maps[:, 3:] + rng.uniform(0.1, 0.8) * grain[:, 3:] + at_edges], 1)

    light = light * (is_colour * rng.normal(0, 0.1, 3)).exp()
    light = normalise_exposure(light.where(rng.chance(0.4), balance_white(light))) * rng.normal(0.05, 0.3).exp()
    rgb = to_display(light) ** rng.normal(0.08, 0.2).exp()
    s_curve = rgb.square() * (3 - 2 * rgb)  # as the processor of a colour camera applies
    return torch.lerp(rgb, s_curve, rng.uniform(-1, 0.8).relu()), encode_polarization(stokes)


def _through_a_bad_lens(maps: Tensor, rng: BatchRng) -> Tensor:
    """Some frames are fogged, defocused or shaken, so that the expected error rises before a frame is refused."""
    height, width = maps.shape[2:]
    veil = torch.cat([maps[:, :3].mean((2, 3), keepdim=True), torch.zeros_like(maps[:, 3:, :1, :1])], 1)
    maps = torch.lerp(maps, veil, rng.chance(0.07) * rng.uniform(0.2, 0.85))
    for size in ((height // 3, width // 3), (height, width // 6)):
        maps = resize(resize(maps, size), (height, width)).where(rng.chance(0.03), maps)
    return maps


def corrupted(polarization: Tensor, deviation: Tensor, rng: BatchRng) -> Tensor:
    """The paper's noise test, and coarser noise as from a faulty camera, whose angles are still angles."""
    noise = rng.noise(3).where(rng.chance(0.6), rng.noise(3, grain_px=2.5))
    strength, angle = (polarization + deviation * noise).clamp(-1, 1).split([1, 2], 1)
    length = angle.square().sum(1, keepdim=True).sqrt().clamp(min=1e-6)
    return torch.cat([strength, angle / length.where(rng.chance(0.7), 1)], 1)


def with_more_faults(sensor_m: Tensor, rng: BatchRng) -> Tensor:
    """Fresh noise and holes, so that a frame cannot be recognised by those of its depth image.

    Some images become coarse, as a depth camera's is in a close-up or beside a long lens.
    """
    noise = rng.uniform(-0.002, 0.002).relu() * rng.noise(1, grain_px=2)
    sensor_m = sensor_m * (1 + sensor_m * noise) * (rng.noise(1, grain_px=6) < rng.uniform(1.2, 5))
    typical_m = sensor_m.sum((2, 3), keepdim=True) / (sensor_m > 0).sum((2, 3), keepdim=True).clamp(min=1)
    sensor_m = sensor_m * (sensor_m > rng.chance(0.25) * rng.uniform(0.6, 0.88) * typical_m)  # too near to measure
    size = sensor_m.shape[2], sensor_m.shape[3]
    for factor in (1.5, 2.5):
        coarse_m = resize_nearest(resize_nearest(sensor_m, scaled(size, 1 / factor)), size)
        sensor_m = coarse_m.where(rng.chance(0.15), sensor_m)
    return sensor_m.round(decimals=3).where(rng.chance(0.7), sensor_m)  # most cameras count in millimetres


def _blurred(maps: Tensor) -> Tensor:
    return functional.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)


def _spread(maps: Tensor) -> Tensor:
    return resize(functional.avg_pool2d(maps, 32, ceil_mode=True), (maps.shape[2], maps.shape[3]))
