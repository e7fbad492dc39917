"""Polarized ray tracing on Mitsuba's materials, arranged to be clean at 16 samples a pixel.

Paths through glass and off metal are exact. Where they reach a matte surface, it is lit by the sky and by
one ambient bounce, and glass only dims that light. Caustics, the main source of noise, are thus left out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from cdpr_ros.training.rendering.layout import View
from cdpr_ros.training.rendering.stage import Stage

_WAVELENGTHS_NM = (620.0, 540.0, 460.0, 540.0)  # red, green, blue; Mitsuba always carries four
_MAX_BOUNCES = 14
_PLANNED_INTERFACES = 4  # both faces of a vessel's near and far wall
_GLASS_SHADOW = 0.8
_AMBIENT = 0.65
_LAMP_SIZE = 0.015  # in the unit square of samples


@dataclass(frozen=True)
class Surfaces:
    """What the ray through each pixel's centre meets first."""

    depth_m: np.ndarray  # (H, W), 0 where it meets nothing
    normals: np.ndarray  # (H, W, 3), optical frame
    glass: np.ndarray  # (H, W) bool
    metal: np.ndarray  # (H, W) bool
    depth_behind_glass_m: np.ndarray  # (H, W)


def focal_length_px(view: View, width: int) -> float:
    return float(width / 2 / np.tan(np.radians(view.horizontal_fov_deg) / 2))


def trace_surfaces(stage: Stage, view: View, width: int, height: int) -> Surfaces:
    ray = _camera_rays(view, width, height, dr.arange(mi.UInt32, width * height), mi.Point2f(0.5))
    hit, behind = stage.whole.ray_intersect(ray), stage.without_glass.ray_intersect(ray)
    along_z = dr.dot(ray.d, _vector(view.rotation[:, 2]))
    depth, depth_behind = (dr.select(h.is_valid(), h.t * along_z, 0) for h in (hit, behind))
    normals, glass, metal = hit.sh_frame.n, _is_glass(hit), hit.is_valid() & ~_is_glass(hit) & ~_is_matte(hit)
    dr.eval(depth, depth_behind, normals, glass, metal)
    return Surfaces(
        depth_m=depth.numpy().reshape(height, width),
        normals=normals.numpy().T.reshape(height, width, 3) @ view.rotation,
        glass=glass.numpy().reshape(height, width),
        metal=metal.numpy().reshape(height, width),
        depth_behind_glass_m=depth_behind.numpy().reshape(height, width),
    )


def trace_stokes(stage: Stage, view: View, width: int, height: int, samples: int, seed: int = 0) -> np.ndarray:
    """Linear Stokes image (3 Stokes, H, W, 3 colours). `samples` is a multiple of 8."""
    lane = dr.arange(mi.UInt32, width * height * samples)
    pixel, index = lane // samples, lane % samples
    sampler = mi.load_dict({"type": "independent"})
    sampler.seed(dr.opaque(mi.UInt32, seed), width * height * samples)

    rng = np.random.default_rng(seed)

    def lattice(step_x: float, step_y: float, jitter: float) -> Any:
        """Evenly spread points. All pixels share them, like a ring of soft lamps, so lighting has little noise."""
        shift = _vector(rng.random(3))
        point = mi.Point2f(mi.Float(index) * step_x + shift.x, mi.Float(index) * step_y + shift.y)
        point += sampler.next_2d() * jitter
        return point - dr.floor(point)

    ray = _camera_rays(view, width, height, pixel, lattice(0.7548777, 0.5698403, 0))
    towards_camera, image_x = -ray.d, dr.normalize(dr.cross(ray.d, _vector(-view.rotation[:, 1])))
    throughput = mi.Spectrum(
        mi.mueller.rotate_stokes_basis(towards_camera, mi.mueller.stokes_basis(towards_camera), image_x)
    )
    hit, throughput = _follow_glass_and_metal(stage, ray, throughput, index * 8 // samples, sampler)
    light = _light_from(
        stage, hit, lattice(0.618034, 0.41421356, _LAMP_SIZE), lattice(0.41421356, 0.618034, _LAMP_SIZE)
    )
    mueller = throughput @ light
    stokes = [mueller[row, 0][colour] for row in range(3) for colour in range(3)]
    stokes = [dr.select(dr.isfinite(values), values, 0) for values in stokes]  # grazing paths on metal
    dr.eval(stokes)
    means = np.stack([dr.block_sum(values, samples).numpy() for values in stokes]) / samples
    return np.asarray(means.reshape(3, 3, height, width).transpose(0, 2, 3, 1))


def _vector(values: np.ndarray) -> Any:
    """Opaque to the compiler, so that all views of a scene share one kernel."""
    return mi.Vector3f(*(dr.opaque(mi.Float, float(value)) for value in values))


def _camera_rays(view: View, width: int, height: int, pixel: Any, offset: Any) -> Any:
    right, down, forward = view.rotation.T
    x, y = mi.Float(pixel % width) + offset.x - width / 2, mi.Float(pixel // width) + offset.y - height / 2
    direction = _vector(right) * x + _vector(down) * y + _vector(forward * focal_length_px(view, width))
    origin = mi.Point3f(_vector(view.position))
    return mi.Ray3f(origin, dr.normalize(direction), 0.0, mi.UnpolarizedSpectrum(*_WAVELENGTHS_NM))


def _is_glass(hit: Any) -> Any:
    return hit.is_valid() & mi.has_flag(hit.bsdf().flags(), mi.BSDFFlags.DeltaTransmission)


def _is_matte(hit: Any) -> Any:
    return hit.is_valid() & mi.has_flag(hit.bsdf().flags(), mi.BSDFFlags.DiffuseReflection)


def _follow_glass_and_metal(stage: Stage, ray: Any, throughput: Any, plan: Any, sampler: Any) -> tuple[Any, Any]:
    """Continue each path to a matte surface or the sky.

    Left to chance, a 4% reflection is speckle. Instead, of every 8 paths, number `plan` reflects at
    interface `plan`, and the weights are corrected for it.
    """

    def goes_on(hit: Any, _throughput: Any, _interfaces: Any, bounces: Any, _sampler: Any) -> Any:
        return hit.is_valid() & ~_is_matte(hit) & (bounces < _MAX_BOUNCES)

    def bounce(hit: Any, throughput: Any, interfaces: Any, bounces: Any, sampler: Any) -> tuple[Any, ...]:
        planned = _is_glass(hit) & (interfaces < _PLANNED_INTERFACES) & (interfaces <= plan)
        reflects = interfaces == plan
        lobe = dr.select(planned, dr.select(reflects, 0.0, 1.0), sampler.next_1d())
        scattered, weight = hit.bsdf().sample(mi.BSDFContext(), hit, lobe, sampler.next_2d())
        planned &= scattered.pdf < 1  # total internal reflection leaves no choice
        share = 1 / (8 - mi.Float(interfaces))
        correction = dr.select(planned, scattered.pdf / dr.select(reflects, share, 1 - share), 1)
        throughput = throughput @ hit.to_world_mueller(weight, -scattered.wo, hit.wi) * correction
        following = stage.whole.ray_intersect(hit.spawn_ray(hit.to_world(scattered.wo)), scattered.pdf > 0)
        return following, throughput, interfaces + dr.select(planned, 1, 0), bounces + 1, sampler

    state = (stage.whole.ray_intersect(ray), throughput, mi.UInt32(0), mi.UInt32(0), sampler)
    hit, throughput, *_ = dr.while_loop(state, goes_on, bounce)
    return hit, throughput


def _light_from(stage: Stage, hit: Any, sky_sample: Any, lobe_sample: Any) -> Any:
    """Light leaving `hit`, from one sky sample and one material sample under the balance heuristic."""
    sky, bsdf, context, matte = stage.whole.environment(), hit.bsdf(), mi.BSDFContext(), _is_matte(hit)

    towards_sky, sky_weight = sky.sample_direction(hit, sky_sample, matte)
    local, shadow = hit.to_local(towards_sky.d), hit.spawn_ray(towards_sky.d)
    value, pdf = bsdf.eval_pdf(context, hit, local, matte)
    shaded = stage.whole.ray_test(shadow, matte)
    visibility = dr.select(shaded, dr.select(stage.without_glass.ray_test(shadow, shaded), 0, _GLASS_SHADOW), 1)
    direct = hit.to_world_mueller(value, -local, hit.wi) @ sky_weight
    direct *= visibility * towards_sky.pdf / (towards_sky.pdf + pdf)

    lobe = 4 * lobe_sample.y - dr.floor(4 * lobe_sample.y)
    scattered, weight = bsdf.sample(context, hit, lobe, lobe_sample, matte)
    beyond = stage.without_glass.ray_intersect(hit.spawn_ray(hit.to_world(scattered.wo)), matte)
    sky_pdf = sky.pdf_direction(hit, mi.DirectionSample3f(stage.whole, beyond, hit), matte)
    albedo = dr.select(_is_matte(beyond), beyond.bsdf().eval_diffuse_reflectance(beyond, _is_matte(beyond))[0, 0], 0.5)
    bounced = dr.zeros(mi.Spectrum)
    bounced[0, 0] = albedo * _AMBIENT
    arriving = dr.select(beyond.is_valid(), bounced, sky.eval(beyond) * (scattered.pdf / (scattered.pdf + sky_pdf)))
    indirect = dr.select(scattered.pdf > 0, hit.to_world_mueller(weight, -scattered.wo, hit.wi) @ arriving, 0)

    return dr.select(matte, direct + indirect, dr.select(hit.is_valid(), 0, sky.eval(hit)))
