"""What stands where in a random scene, and where the camera looks from. The table top is z = 0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.training.rendering import shapes, textures
from cdpr_ros.training.rendering.shapes import Mesh

_GAP_M = 0.0003  # keeps bases out of the table's own surface


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    material: Literal["glass", "metal", "plastic"]
    texture: np.ndarray  # (H, W, 3) linear reflectance; the tint of glass and metal
    roughness: float = 0.1
    refractive_index: float = 1.5


@dataclass(frozen=True)
class Scene:
    parts: list[Part]
    sky: np.ndarray


@dataclass(frozen=True)
class View:
    position: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3), columns are the optical axes in the world
    horizontal_fov_deg: float

    @classmethod
    def looking_at(cls, position: np.ndarray, target: np.ndarray, fov_deg: float, roll_rad: float = 0.0) -> View:
        forward = (target - position) / np.linalg.norm(target - position)
        right = np.cross(forward, [0, 0, 1])
        right /= np.linalg.norm(right)
        level = np.column_stack([right, np.cross(forward, right), forward])
        return cls(position, level @ _rotation(0, 0, roll_rad), fov_deg)

    @property
    def table_plane(self) -> np.ndarray:
        return np.append(self.rotation[2], self.position[2])


def random_view(rng: Generator) -> View:
    """Walls and furniture stand towards +y and at the sides, so the camera keeps to -y."""
    fov_deg = rng.uniform(38, 64) if rng.random() < 0.78 else rng.uniform(64, 80)
    elevation, azimuth = np.radians([rng.uniform(22, 88), rng.uniform(-150, -30)])
    distance = rng.uniform(0.36, 0.85 if fov_deg < 55 else 0.62)
    target = np.append(rng.normal(0, 0.04 if fov_deg < 64 else 0.1, 2), 0.03)
    offset = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
    return View.looking_at(target + distance * offset, target, fov_deg, rng.normal(0, 0.13))


def random_scene(rng: Generator, photographs: Sequence[Path] = (), panoramas: Sequence[Path] = ()) -> Scene:
    return Scene([*_room(rng, photographs), *_objects(rng, photographs)], textures.sky(rng, panoramas))


def _rotation(x: float, y: float, z: float) -> np.ndarray:
    return np.asarray(cv2.Rodrigues(np.array([x, y, z], float))[0])


def _room(rng: Generator, photographs: Sequence[Path]) -> Iterator[Part]:
    u = rng.uniform

    def furniture(mesh: Mesh, plain_share: float, repeats: float = 1.0) -> Part:
        texture = textures.surface(rng, photographs, 0.6, plain_share)
        uv = mesh.uv @ _rotation(0, 0, rng.choice([0, np.pi / 2, u(0, np.pi)]))[:2, :2] * repeats
        return Part(replace(mesh, uv=uv), "plastic", texture, u(0.08, 0.45))

    bounded = rng.random() < 0.6
    left, right, front, back = u(0.27, 0.75, 4) if bounded else u(1.2, 2.0, 4)
    floor, thickness = -u(0.4, 0.8), u(0.015, 0.05)
    top = shapes.box(left + right, front + back, thickness).moved((right - left) / 2, (back - front) / 2, -thickness)
    yield furniture(top, 0.25, u(0.8, 2) * (left + right))
    yield furniture(shapes.box(8, 8, 0.1).moved(0, 0, floor - 0.1), 0.3, u(3, 12))

    wall_y = back + rng.choice([0, u(0, 0.8)]) if bounded else u(0.35, 1.2)
    if rng.random() < 0.8:
        wall = shapes.box(8, 0.1, u(1.4, 2.2)).moved(0, wall_y + 0.05, floor)
        yield furniture(wall, 0.65, u(2, 8))
        for _ in range(rng.integers(3)):
            ledge = shapes.box(u(0.1, 3), u(0.02, 0.2), u(0.02, 0.3)).moved(u(-0.7, 0.7), wall_y, u(0.02, 0.5))
            yield furniture(ledge, 0.6)
    if rng.random() < 0.3:
        yield furniture(shapes.box(0.1, 8, u(1.1, 1.6)).moved(rng.choice([-1, 1]) * u(1.0, 1.4), 0, floor), 0.7, 4)
    for _ in range(rng.integers(5) if bounded else 0):
        width, height = u(0.2, 0.5), u(0.2, 0.1 - floor)
        mesh = shapes.box(width, u(0.2, 0.6), height) if rng.random() < 0.6 else shapes.ellipsoid(width / 2, height)
        x = rng.choice([-left - width * 0.7, right + width * 0.7]) * u(1, 1.3)
        yield furniture(mesh.rotated(_rotation(0, 0, u(0, np.pi))).moved(x, u(-front, wall_y), floor), 0.6)
    if rng.random() < 0.12:
        crate = shapes.squared(shapes.hollow(np.array([[0.3, -0.02], [0.32, u(0.05, 0.14)]]), 0.008, 0.001), 14, 0.85)
        yield furniture(crate.moved(0, 0, -0.002), 0.8)


def _objects(rng: Generator, photographs: Sequence[Path]) -> Iterator[Part]:
    footprints: list[tuple[np.ndarray, float]] = []
    spread = rng.uniform(0.14, 0.25)
    for index in range(rng.integers(5, 13)):
        parts = _glassware(rng, photographs) if index < 2 or rng.random() < 0.35 else [_opaque(rng, photographs)]
        pose = rng.choice([0, np.pi / 2, np.pi], p=[0.68, 0.23, 0.09])
        rotation = _rotation(0, 0, rng.uniform(0, 2 * np.pi)) @ _rotation(_resting_angle(parts[0].mesh, pose), 0, 0)
        meshes = [part.mesh.rotated(rotation) for part in parts]
        vertices = np.concatenate([mesh.vertices for mesh in meshes])
        centre = (vertices.min(0) + vertices.max(0))[:2] / 2
        radius = np.linalg.norm(vertices[:, :2] - centre, axis=1).max()
        for spot in rng.uniform(-spread, spread, (20, 2)):
            if all(np.linalg.norm(spot - other) > radius + reach for other, reach in footprints):
                footprints.append((spot, radius))
                x, y = spot - centre
                for part, mesh in zip(parts, meshes, strict=True):
                    yield replace(part, mesh=mesh.moved(x, y, _GAP_M - vertices[:, 2].min()))
                break


def _resting_angle(mesh: Mesh, angle: float) -> float:
    """The tilt near `angle` with the lowest centre, so that a cone lies on its side."""
    centred = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    tilts = angle + np.linspace(-0.3, 0.3, 21) * (angle == np.pi / 2)
    return float(max(tilts, key=lambda tilt: (centred @ _rotation(tilt, 0, 0)[2]).min()))


def _glassware(rng: Generator, photographs: Sequence[Path]) -> list[Part]:
    u = rng.uniform
    outline = shapes.vessel_outline(rng)
    filled = rng.random() < 0.07
    body = shapes.solid(outline) if filled else shapes.hollow(outline, u(0.001, 0.004), u(0.003, 0.012))
    tint = np.ones(3) if rng.random() < 0.8 else u(0.85, 1, 3)
    parts = [Part(body, "glass", tint[None, None], refractive_index=1.33 if filled else u(1.45, 1.58))]
    neck, height = outline[-1]
    if neck < 0.045 and rng.random() < 0.2:
        cap = shapes.cylinder(neck + 0.002, 0.014).moved(0, 0, height - 0.012)
        parts.append(Part(cap, "plastic", textures.colour(rng)[None, None], u(0.05, 0.3)))
    if rng.random() < 0.1:
        label = shapes.solid(outline[rng.integers(2, 5) : rng.integers(7, 10)] + np.array([0.0006, 0]))
        parts.append(Part(label, "plastic", textures.surface(rng, photographs, 1, 0.1), u(0.1, 0.4)))
    if rng.random() < 0.15:
        exponent, aspect = u(2.5, 6), u(0.6, 1)
        parts = [replace(part, mesh=shapes.squared(part.mesh, exponent, aspect)) for part in parts]
    return parts


def _opaque(rng: Generator, photographs: Sequence[Path]) -> Part:
    u = rng.uniform
    kind = rng.random()
    if kind < 0.42:
        mesh = shapes.hollow(shapes.vessel_outline(rng), u(0.002, 0.005), 0.005)
    elif kind < 0.7:
        mesh = shapes.box(u(0.03, 0.14), u(0.02, 0.1), u(0.01, 0.14))
    elif kind < 0.85:
        mesh = shapes.cylinder(u(0.008, 0.045), u(0.04, 0.18))
    else:
        mesh = shapes.squared(shapes.ellipsoid(u(0.025, 0.06), u(0.03, 0.11)), u(2, 3), u(0.6, 1))
    if rng.random() < 0.22:
        return Part(mesh, "metal", (u(0.7, 1) - 0.4 * textures.colour(rng))[None, None], u(0.03, 0.3))
    return Part(mesh, "plastic", textures.surface(rng, photographs, 1, 0.5), u(0.04, 0.35))
