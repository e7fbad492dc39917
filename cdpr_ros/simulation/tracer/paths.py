"""One polarized light path, followed from the camera. Compiled for the CPU and for CUDA from this one source.

Frames must have little noise at 16 paths per pixel. So neighbouring pixels make nearly the same random choices,
and glass only attenuates most of the light that passes through it to a diffuse surface. The fraction `caustics`
of that light is traced exactly.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from cdpr_ros.simulation.scenes.scene import Material
from cdpr_ros.simulation.tracer.bvh import first_hit
from cdpr_ros.simulation.tracer.optics import (
    Response,
    after,
    gloss,
    reflected,
    reflection,
    refracted,
    sample_ggx_normal,
    transmission,
)
from cdpr_ros.simulation.tracer.packed_scene import PackedScene, Surface, environment_radiance, leaving, surface_at
from cdpr_ros.simulation.tracer.vectors import Vector, add, around, compiled, dot, multiply, read, scale, unit, vector

PLANS = 8
_PLANNED_INTERFACES = 4  # both faces of a vessel's near and far wall
_MAX_INTERFACES = 16
_GLOSS_SHARE = 0.25  # of the paths that leave plastic
_AMBIENT = 0.3  # stands in for the light of a third bounce
_LAMP_SPREAD = 0.99  # cosine
_MAX_CAUSTIC_RADIANCE = 6.0  # times the mean of the sky; clamped to avoid fireflies
_MIRROR_DENSITY = float32(1e12)
_GLASS, _METAL = int(Material.GLASS), int(Material.METAL)

Light = tuple[Vector, Vector, Vector]  # the colour of S0, of S1 and of S2


class Path(NamedTuple):
    seed: int
    pixel: int
    number: int  # among the pixel's paths
    plan: int  # the glass interface at which it reflects
    caustics: float


@compiled
def follow(
    scene: PackedScene, origin: Vector, direction: Vector, right: Vector, path: Path, stack: np.ndarray
) -> Light:
    """The light that arrives against `direction`, with angles counted from `right`."""
    black, throughput = vector(0, 0, 0), vector(1, 1, 1)
    light, response = (black, black, black), Response(vector(1, 0, 0), vector(0, 1, 0), vector(0, 0, 1), right)
    planned, bounces, past_plastic = 0, 0, False
    density, sky_share = _MIRROR_DENSITY, 1.0  # the part of the sky that `_add_direct_light` has not counted
    for interface in range(_MAX_INTERFACES):
        hit = first_hit(scene.bvh, origin, direction, stack)
        if hit.triangle < 0:
            radiance, lamp_density = environment_radiance(scene, direction)
            weight = sky_share * density**2 / (density**2 + lamp_density**2)
            weight *= min(1, _MAX_CAUSTIC_RADIANCE / radiance[1]) if sky_share < 1 else 1
            return _accumulate(light, response.s0, scale(multiply(throughput, radiance), weight))
        surface = surface_at(scene, hit, origin, direction)

        if surface.material == _GLASS:
            haze = surface.roughness * (0.7 + 0.3 * surface.normal[2]) / (0.25 - dot(direction, surface.normal))
            light = _accumulate(light, response.s0, scale(throughput, haze))
            chance = lattice(path, 0.618034, 1000 + interface, 0.0)
            response, direction, planned = _through_glass(response, direction, surface, path.plan, planned, chance)
            throughput, sky_share = multiply(throughput, surface.colour), max(sky_share, path.caustics)
        else:
            light = _add_direct_light(light, scene, surface, response, direction, throughput, path, bounces, stack)
            if past_plastic and surface.material != _METAL:
                return _accumulate(light, response.s0, scale(multiply(throughput, surface.colour), _AMBIENT))
            response, direction, colour, density, sky_share = _sample_bounce(
                response, direction, surface, path, bounces
            )
            throughput, bounces, planned = multiply(throughput, colour), bounces + 1, _PLANNED_INTERFACES
            past_plastic |= surface.material != _METAL
            if not density > 0:
                break
        origin = leaving(surface, direction)
    return light


@compiled
def _accumulate(light: Light, stokes: Vector, colour: Vector) -> Light:
    return add(light[0], colour, stokes[0]), add(light[1], colour, stokes[1]), add(light[2], colour, stokes[2])


@compiled
def _through_glass(
    response: Response, direction: Vector, surface: Surface, plan: int, planned: int, chance: float
) -> tuple[Response, Vector, int]:
    """Stratified sampling: one of every PLANS paths reflects at each early interface.

    Sampled at random, a 4% reflection would show as speckle noise.
    """
    mueller = reflection(-dot(direction, surface.normal), surface.refractive_index)
    share, reflects = mueller[0], chance < mueller[0]
    if planned < _PLANNED_INTERFACES and planned <= plan and share < 0.9999:
        share, reflects = float32(1 / (PLANS - planned)), planned == plan
        planned += 1
    if reflects:
        mueller, onward = scale(mueller, 1 / share), reflected(direction, surface.normal)
    else:
        mueller = scale(transmission(mueller), 1 / (1 - share))
        onward = refracted(direction, surface.normal, surface.refractive_index)
    return after(response, mueller, direction, surface.normal), onward, planned


@compiled
def _specular(response: Response, direction: Vector, surface: Surface, facet: Vector) -> tuple[Response, Vector, float]:
    """The response after a reflection off `facet`, its weight by colour, and the density of choosing it."""
    is_metal = surface.material == _METAL
    share = float32(1 if is_metal else _GLOSS_SHARE)
    density, weight = gloss(direction, facet, surface.normal, surface.roughness)
    mueller = reflection(abs(dot(direction, facet)), surface.refractive_index, surface.extinction)
    colour = scale(surface.colour if is_metal else vector(1, 1, 1), weight / share)
    return after(response, mueller, direction, facet), colour, density * share


@compiled
def _diffuse(response: Response, direction: Vector, surface: Surface, onward: Vector) -> tuple[Response, Vector]:
    """The response and weight for light that enters plastic, depolarizes inside, and is polarized on leaving."""
    entering = 1 - reflection(abs(dot(onward, surface.normal)), surface.refractive_index)[0]
    mueller = transmission(reflection(-dot(direction, surface.normal), surface.refractive_index))
    outside, nothing = after(response, mueller, direction, surface.normal).s0, vector(0, 0, 0)
    return Response(outside, nothing, nothing, response.axis), scale(surface.colour, entering)


@compiled
def _sample_bounce(
    response: Response, direction: Vector, surface: Surface, path: Path, bounce: int
) -> tuple[Response, Vector, Vector, float, float]:
    glossy = surface.material == _METAL or lattice(path, _GLOSS_SHARE * 1.001, 8 * bounce + 2, 0.0) < _GLOSS_SHARE
    jitter = 0.015 if glossy else 0.04 + path.caustics / 2
    u, v = lattice(path, 0.7548777, 8 * bounce + 3, jitter), lattice(path, 0.5698403, 8 * bounce + 4, jitter)
    if glossy:
        facet = sample_ggx_normal(surface.normal, surface.roughness, v, u)
        response, colour, density = _specular(response, direction, surface, facet)
        return response, reflected(direction, facet), colour, density, 1.0
    onward = around(surface.normal, math.sqrt(1 - u), v)
    response, colour = _diffuse(response, direction, surface, onward)
    return response, onward, scale(colour, 1 / (1 - _GLOSS_SHARE)), _MIRROR_DENSITY, 0.0


@compiled
def _add_direct_light(
    light: Light,
    scene: PackedScene,
    surface: Surface,
    response: Response,
    direction: Vector,
    throughput: Vector,
    path: Path,
    bounce: int,
    stack: np.ndarray,
) -> Light:
    """Next-event estimation with one sky sample. The specular part uses MIS (power heuristic) with `_sample_bounce`."""
    lamp = read(scene.lamps, int(lattice(path, 0.618034, 8 * bounce + 5, 0.0) * len(scene.lamps)))
    radiance, lamp_density = environment_radiance(scene, lamp)
    spread, turn = lattice(path, 0.7548777, 8 * bounce + 6, 1.0), lattice(path, 0.5698403, 8 * bounce + 7, 1.0)
    softened = around(lamp, 1 - (1 - _LAMP_SPREAD) * spread, turn)  # or each lamp would cast its own sharp shadow
    cosine = dot(lamp, surface.normal)
    if cosine <= 0:
        return light
    softened = softened if dot(softened, surface.face) > 0 else lamp
    visible = _visibility(scene, leaving(surface, softened), softened, path.caustics, stack)
    radiance = scale(multiply(throughput, radiance), visible / lamp_density)
    bounced, colour, density = _specular(response, direction, surface, unit(add(lamp, direction, -1.0)))
    weight = density * lamp_density**2 / (density**2 + lamp_density**2)
    light = _accumulate(light, bounced.s0, scale(multiply(radiance, colour), weight))
    if surface.material == _METAL:
        return light
    bounced, colour = _diffuse(response, direction, surface, lamp)
    return _accumulate(light, bounced.s0, scale(multiply(radiance, colour), cosine / math.pi))


@compiled
def _visibility(scene: PackedScene, origin: Vector, lamp: Vector, caustics: float, stack: np.ndarray) -> float:
    transmittance = 1.0
    for crossed in range(_MAX_INTERFACES):
        hit = first_hit(scene.bvh, origin, lamp, stack)
        if hit.triangle < 0:
            return transmittance * (1 - caustics) if crossed else transmittance
        if scene.materials[scene.owners[hit.triangle], 0] != _GLASS:
            break
        surface = surface_at(scene, hit, origin, lamp)
        transmittance *= (1 - reflection(-dot(lamp, surface.normal), 1.5)[0]) * surface.colour[1]
        origin = leaving(surface, lamp)
    return 0.0


@compiled
def lattice(path: Path, step: float, dimension: int, jitter: float) -> float:
    """A low-discrepancy sample from 0 to 1, spread evenly over a pixel's paths. Pixels differ by up to `jitter`."""
    value = path.number * step + _hash(path.seed, -1 - dimension) + jitter * _hash(path.pixel, dimension)
    return value - math.floor(value)


@compiled
def _hash(first: int, second: int) -> float:
    """0 to 1, by SplitMix64's mixing."""
    bits = uint64(first) * uint64(0x9E3779B97F4A7C15) + uint64(second) * uint64(0xD1B54A32D192ED03)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return (bits >> uint64(40)) / 2**24
