"""The work of one thread: a share of one pixel's light, or its ground truth."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cdpr_ros.simulation.scenes.scene import Material
from cdpr_ros.simulation.tracer.bvh import first_hit
from cdpr_ros.simulation.tracer.packed_scene import PackedScene, leaving, surface_at
from cdpr_ros.simulation.tracer.paths import PLANS, Path, follow, lattice
from cdpr_ros.simulation.tracer.vectors import Vector, add, compiled, cross, dot, subtract, unit

LAYERS = PLANS + 1  # the last layer holds the ground truth
CHANNELS = 9
BITS_PER_CHANNEL = 24  # a float32 holds whole numbers of this many bits exactly
_GLASS = int(Material.GLASS)


class Shot(NamedTuple):
    position: Vector
    right: Vector
    down: Vector
    forward: Vector
    focal_px: float
    cx: float  # from the image's corner, and not from the first pixel's centre
    cy: float
    paths_per_plan: int
    seed: int
    caustics: float


@compiled
def trace_row(scene: PackedScene, shot: Shot, film: np.ndarray, row: int, stack: np.ndarray) -> None:
    for layer in range(LAYERS):
        for column in range(film.shape[3]):
            trace_pixel(scene, shot, film, layer, row, column, stack)


@compiled
def trace_pixel(
    scene: PackedScene, shot: Shot, film: np.ndarray, layer: int, row: int, column: int, stack: np.ndarray
) -> None:
    """`film` is (LAYERS, CHANNELS, H, W) and starts at zero."""
    width = film.shape[3]
    x, y, values = column - shot.cx, row - shot.cy, film[layer, :, row, column]
    if layer == PLANS:
        _record_truth(scene, shot, _direction(shot, x + 0.5, y + 0.5), values, stack)
        return
    for number in range(layer * shot.paths_per_plan, (layer + 1) * shot.paths_per_plan):
        path = Path(shot.seed, row * width + column, number, layer, shot.caustics)
        direction = _direction(shot, x + lattice(path, 0.41421356, 0, 0.0), y + lattice(path, 0.7320508, 1, 0.0))
        light = follow(scene, shot.position, direction, unit(cross(shot.down, direction)), path, stack)
        for index, (red, green, blue) in enumerate(light):
            values[3 * index] += red
            values[3 * index + 1] += green
            values[3 * index + 2] += blue


@compiled
def _direction(shot: Shot, x: float, y: float) -> Vector:
    return unit(add(add(shot.forward, shot.right, x / shot.focal_px), shot.down, y / shot.focal_px))


@compiled
def _record_truth(scene: PackedScene, shot: Shot, direction: Vector, values: np.ndarray, stack: np.ndarray) -> None:
    """Depth, normal, material, depth behind glass, instance, and a bit for each instance on the ray."""
    origin, on_ray = shot.position, 0
    for crossed in range(64):
        hit = first_hit(scene.bvh, origin, direction, stack)
        if hit.triangle < 0:
            break
        surface, instance = (
            surface_at(scene, hit, origin, direction),
            int(scene.materials[scene.owners[hit.triangle], 4]),
        )
        depth_m, normal = dot(subtract(surface.position, shot.position), shot.forward), surface.normal
        if not crossed:
            values[0], values[4], values[6] = depth_m, surface.material, instance
            values[1], values[2], values[3] = dot(normal, shot.right), dot(normal, shot.down), dot(normal, shot.forward)
        if surface.material != _GLASS and not values[5]:
            values[5] = depth_m
        on_ray |= (1 << instance) >> 1
        origin = leaving(surface, direction)
    values[7], values[8] = on_ray & (1 << BITS_PER_CHANNEL) - 1, on_ray >> BITS_PER_CHANNEL
