"""A scene packed into flat arrays, and the look-up of surfaces and lighting in them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import float32, int32

from cdpr_ros.simulation.scenes.scene import Scene
from cdpr_ros.simulation.tracer.bvh import Bvh, Hit, build_bvh
from cdpr_ros.simulation.tracer.vectors import Vector, add, compiled, cross, dot, multiply, read, scale, unit, vector

_LAMPS = 4096


class PackedScene(NamedTuple):
    bvh: Bvh
    corners: np.ndarray  # (T, 15): three normals, then the three corners' u and their v
    owners: np.ndarray  # (T,): the part of each triangle
    materials: np.ndarray  # (P, 5): `Material`, roughness, refractive index, extinction, instance
    textures: np.ndarray  # (P, 2): first texel, side
    texels: np.ndarray  # (N, 3) uint8: the square root of the reflectance
    sky: np.ndarray  # (H, W, 4): radiance, and the density of `lamps` in that direction
    lamps: np.ndarray  # (N, 3): light directions, importance-sampled from the sky


class Surface(NamedTuple):
    position: Vector
    face: Vector  # the geometric normal, facing the ray
    normal: Vector  # the interpolated shading normal, facing the ray
    colour: Vector
    material: int
    roughness: float
    refractive_index: float  # of the far side, relative to the ray's side
    extinction: float


def pack_scene(scene: Scene) -> PackedScene:
    parts = scene.parts
    bvh, order = build_bvh(np.concatenate([p.mesh.vertices[p.mesh.faces] for p in parts], dtype="f4"))
    normals = np.concatenate([part.mesh.vertex_normals()[part.mesh.faces] for part in parts], dtype="f4")
    uv = np.concatenate([part.mesh.uv[part.mesh.faces] for part in parts], dtype="f4")
    sides = np.array([len(part.texture) for part in parts])
    reflectance = np.concatenate([part.texture.reshape(-1, 3) for part in parts], dtype="f4")
    return PackedScene(
        bvh,
        np.hstack([normals.reshape(-1, 9), uv[..., 0], uv[..., 1]])[order],
        np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.mesh.faces) for part in parts])[order],
        np.array([(p.material, p.roughness, p.refractive_index, p.extinction, p.instance) for p in parts], np.float32),
        np.column_stack([np.cumsum(sides**2) - sides**2, sides]).astype(np.int32),
        (np.sqrt(reflectance.clip(0, 1)) * 255 + 0.5).astype(np.uint8),
        *_sky_and_lamps(scene.sky),
    )


def _sky_and_lamps(radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width, _ = radiance.shape
    polar, azimuth = (np.arange(height) + 0.5) * np.pi / height, (np.arange(width) + 0.5) * 2 * np.pi / width
    brightness = radiance.mean(-1)
    power = np.cumsum(brightness * np.sin(polar)[:, None]) * (2 * np.pi**2 / brightness.size)
    rows, columns = np.divmod(np.searchsorted(power, (np.arange(_LAMPS) + 0.5) / _LAMPS * power[-1]), width)
    polar, azimuth = polar[rows], azimuth[columns] - np.pi
    lamps = np.column_stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])
    return np.dstack([radiance, brightness / power[-1]]).astype(np.float32), lamps.astype(np.float32)


@compiled
def environment_radiance(scene: PackedScene, direction: Vector) -> tuple[Vector, float]:
    """Radiance, and the probability density of sampling this direction from `lamps`."""
    polar = math.atan2(math.hypot(direction[0], direction[1]), direction[2]) / math.pi
    azimuth = math.atan2(direction[1], direction[0]) / (2 * math.pi) + 0.5
    row, column = _cell(polar, scene.sky.shape[0]), _cell(azimuth, scene.sky.shape[1])
    return read(scene.sky[row], column), scene.sky[row, column, 3]


@compiled
def surface_at(scene: PackedScene, hit: Hit, origin: Vector, direction: Vector) -> Surface:
    triangle, triangles, corners = hit.triangle, scene.bvh.triangles, scene.corners
    weights, part = vector(float32(1) - hit.u - hit.v, hit.u, hit.v), scene.owners[triangle]
    face = unit(cross(read(triangles, triangle, 3), read(triangles, triangle, 6)))
    normal = add(scale(read(corners, triangle), weights[0]), read(corners, triangle, 3), hit.u)
    normal = unit(add(normal, read(corners, triangle, 6), hit.v))
    roughness, index, extinction = read(scene.materials, part, 1)
    if dot(face, direction) > 0:
        face, normal, index = scale(face, -1), scale(normal, -1), float32(1) / index
    if not dot(normal, direction) < 0:  # at a silhouette, the shading normal may face away
        normal = face
    colour = _texel(scene, part, dot(read(corners, triangle, 9), weights), dot(read(corners, triangle, 12), weights))
    position = add(origin, direction, hit.distance)
    return Surface(position, face, normal, colour, int32(scene.materials[part, 0]), roughness, index, extinction)


@compiled
def leaving(surface: Surface, direction: Vector) -> Vector:
    """The origin of the next ray, offset from the surface to avoid self-intersection."""
    return add(surface.position, surface.face, 2e-5 if dot(direction, surface.face) > 0 else -2e-5)


@compiled
def _texel(scene: PackedScene, part: int, u: float, v: float) -> Vector:
    """Nearest-neighbour look-up with mirrored repeat. The paths of a pixel average between texels."""
    first, side = scene.textures[part, 0], scene.textures[part, 1]
    column, row = abs(u - 2 * math.floor(u / 2 + 0.5)), abs(v - 2 * math.floor(v / 2 + 0.5))
    root = scale(read(scene.texels, first + _cell(row, side) * side + _cell(column, side)), 1 / 255)
    return multiply(root, root)


@compiled
def _cell(share: float, cells: int) -> int:
    return max(0, min(int(share * cells), cells - 1))
