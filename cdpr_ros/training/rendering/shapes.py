"""Random household shapes as triangle meshes: metres, z up, standing on z = 0."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

_SEGMENTS = 40


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (N, 3)
    faces: np.ndarray  # (M, 3), counter-clockwise seen from outside
    uv: np.ndarray  # (N, 2)

    def moved(self, x: float, y: float, z: float) -> Mesh:
        return replace(self, vertices=self.vertices + np.array([x, y, z]))

    def rotated(self, rotation: np.ndarray) -> Mesh:
        return replace(self, vertices=self.vertices @ rotation.T)


def box(size_x: float, size_y: float, size_z: float) -> Mesh:
    """Each side has its own vertices, so that its shading stays flat."""
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    sides = [
        np.roll(np.column_stack([square[::sign], np.full(4, sign)]), axis, axis=1)
        for axis in range(3)
        for sign in (1, -1)
    ]
    vertices = (np.concatenate(sides) + np.array([0, 0, 1])) / 2 * [size_x, size_y, size_z]
    faces = np.concatenate([4 * side + np.array([[0, 1, 2], [0, 2, 3]]) for side in range(6)])
    return Mesh(vertices, faces, np.tile((square + 1) / 2, (6, 1)))


def lathe(profile: np.ndarray) -> Mesh:
    """Turn (radius, height) points, running from the bottom up the outside, around the z axis."""
    profile = _bevelled(profile)
    turn = np.linspace(0, 1, _SEGMENTS + 1)
    radius, height = np.maximum(profile[:, :1], 1e-5), profile[:, 1:]
    x, y = radius * np.cos(2 * np.pi * turn), radius * np.sin(2 * np.pi * turn)
    vertices = np.stack(np.broadcast_arrays(x, y, height), axis=-1)
    uv = np.stack(np.broadcast_arrays(turn, height / height.max()), axis=-1)
    index = np.arange(x.size).reshape(x.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)])
    return Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), uv.reshape(-1, 2))


def _bevelled(profile: np.ndarray, bevel_m: float = 0.0015) -> np.ndarray:
    """Add points beside each corner, or smooth shading would bend whole straight walls."""
    start, step = profile[:-1], np.diff(profile, axis=0)
    share = np.minimum(bevel_m / np.linalg.norm(step, axis=1, keepdims=True), 0.25)
    points = np.stack([start + share * step, start + 2 * share * step * 0.99, start + (1 - share) * step], axis=1)
    return np.concatenate([profile[:1], points.reshape(-1, 2), profile[-1:]])


def vessel_outline(rng: Generator) -> np.ndarray:
    """The outer wall of a tumbler, jar, bottle, flask, bowl or vase, as (radius, height) points."""
    u = rng.uniform
    kind = rng.choice(["tumbler", "jar", "bottle", "flask", "bowl", "vase"], p=[0.23, 0.2, 0.22, 0.12, 0.15, 0.08])
    level = np.linspace(0, 1, 15)
    if kind == "tumbler":
        radius, height = u(0.025, 0.055), u(0.06, 0.16)
        width = np.interp(level, [0, 1], [u(0.6, 1), 1])
    elif kind == "jar":
        radius, height, neck = u(0.03, 0.065), u(0.07, 0.17), u(0.65, 0.92)
        width = np.interp(level, [0, 0.08, u(0.6, 0.8), 0.92, 1], [u(0.8, 1), 1, 1, neck, neck])
    elif kind == "bottle":
        radius, height, neck, shoulder = u(0.024, 0.045), u(0.12, 0.27), u(0.28, 0.48), u(0.45, 0.78)
        width = np.interp(level, [0, 0.07, shoulder, min(shoulder + u(0.12, 0.3), 0.93), 1], [0.9, 1, 1, neck, neck])
    elif kind == "flask":
        radius, height, neck = u(0.035, 0.065), u(0.1, 0.2), u(0.22, 0.4)
        width = np.interp(level, [0, 0.08, u(0.6, 0.8), 1], [0.92, 1, neck, neck * u(1, 1.15)])
    elif kind == "bowl":
        radius, height, foot = u(0.05, 0.11), u(0.025, 0.08), u(0.35, 0.7)
        width = foot + (1 - foot) * np.sin(level * u(0.8, 1.6))
    else:
        radius, height = u(0.03, 0.06), u(0.08, 0.22)
        width = 0.75 + u(0.1, 0.3) * np.sin(level * u(3, 7) + u(-1, 1))
    return np.column_stack([radius * width, height * level])


def hollow(outline: np.ndarray, wall_m: float, base_m: float) -> Mesh:
    inner = np.vstack([[np.interp(base_m, outline[:, 1], outline[:, 0]), base_m], outline[outline[:, 1] > base_m]])
    inner[:, 0] -= wall_m
    return lathe(np.vstack([[0, 0], outline, inner[::-1], [0, base_m]]))


def solid(outline: np.ndarray) -> Mesh:
    return lathe(np.vstack([[0, outline[0, 1]], outline, [0, outline[-1, 1]]]))


def cylinder(radius: float, height: float) -> Mesh:
    return solid(np.array([[radius, 0], [radius, height]]))


def ellipsoid(radius: float, height: float) -> Mesh:
    angle = np.linspace(0, np.pi, 17)
    return lathe(np.column_stack([radius * np.sin(angle), height * (1 - np.cos(angle)) / 2]))


def squared(mesh: Mesh, exponent: float, aspect: float) -> Mesh:
    """Push a round cross-section towards a rounded rectangle."""
    xy = mesh.vertices[:, :2]
    stretch = np.linalg.norm(xy, axis=1) / np.linalg.norm(xy, ord=exponent, axis=1)
    return replace(mesh, vertices=np.column_stack([xy * stretch[:, None] * [1, aspect], mesh.vertices[:, 2]]))
