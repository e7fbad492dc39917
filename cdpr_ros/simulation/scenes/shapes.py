"""Triangle meshes of simple shapes: metres, z up, standing on z = 0."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

_BEVEL_M = 0.0015


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (N, 3)
    faces: np.ndarray  # (M, 3), counter-clockwise seen from outside
    uv: np.ndarray  # (N, 2)

    def moved(self, x: float, y: float, z: float) -> Mesh:
        return replace(self, vertices=self.vertices + np.array([x, y, z]))

    def transformed(self, matrix: np.ndarray) -> Mesh:
        return replace(self, vertices=self.vertices @ matrix.T)

    def widened(self, factor: np.ndarray) -> Mesh:
        """Each vertex moved away from the z axis by its own factor."""
        return replace(self, vertices=self.vertices * np.column_stack([factor, factor, np.ones_like(factor)]))

    def vertex_normals(self) -> np.ndarray:
        """Weighted by angle and area, so that a narrow bevel does not bend the wall beside it."""
        corners = self.vertices[self.faces]
        onward, back = np.roll(corners, -1, 1) - corners, np.roll(corners, 1, 1) - corners
        area = np.cross(onward[:, 0], back[:, 0])
        angles = np.arctan2(np.linalg.norm(area, axis=1)[:, None], np.einsum("fcx,fcx->fc", onward, back))
        sums = [np.bincount(self.faces.ravel(), (angles * part[:, None]).ravel(), len(self.uv)) for part in area.T]
        return np.column_stack(sums) / np.linalg.norm(sums, axis=0).clip(1e-30)[:, None]


def rotation(x: float = 0, y: float = 0, z: float = 0) -> np.ndarray:
    return np.asarray(cv2.Rodrigues(np.array([x, y, z], float))[0])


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


def lathe(profile: np.ndarray, segments: int = 40) -> Mesh:
    """Turn (radius, height) points, running from the bottom up the outside, around the z axis."""
    profile, angle = _bevelled(profile), np.arange(segments) * 2 * np.pi / segments
    radius, height = np.maximum(profile[:, :1], 1e-5), profile[:, 1:]
    return _skin(np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height), axis=-1))


def tube(path: np.ndarray, radius: float) -> Mesh:
    """A round rod along (x, z) points."""
    along, angle = _directions(path), np.arange(10) * np.pi / 5
    radii = np.pad(np.full(len(path) - 2, radius), 1, constant_values=1e-5)[:, None]
    x, z = (path[:, [axis]] + sign * along[:, [1 - axis]] * radii * np.cos(angle) for axis, sign in ((0, 1), (1, -1)))
    return _skin(np.stack([x, radii * np.sin(angle), z], axis=-1))


def _skin(rings: np.ndarray) -> Mesh:
    """The surface over closed rings of points (rings, points, 3)."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    following = np.roll(index, -1, axis=1)
    a, b, c, d = index[:-1], following[:-1], following[1:], index[1:]
    faces = np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)])
    length = np.linalg.norm(np.diff(rings[:, 0], axis=0, prepend=rings[:1, 0]), axis=1).cumsum()
    around = np.abs(np.linspace(-1, 1, rings.shape[1], endpoint=False))
    uv = np.stack(np.broadcast_arrays(around, 1.5 * length[:, None] / length[-1]), axis=-1)
    return Mesh(rings.reshape(-1, 3), faces.reshape(-1, 3), uv.reshape(-1, 2))


def _directions(path: np.ndarray) -> np.ndarray:
    along = np.gradient(path, axis=0)
    return along / np.linalg.norm(along, axis=1, keepdims=True)


def _bevelled(profile: np.ndarray) -> np.ndarray:
    """Cut each sharp corner, or smooth shading would bend the walls on both sides of it."""
    step = np.diff(profile, axis=0)
    length = np.linalg.norm(step, axis=1, keepdims=True).clip(1e-9)
    sharp = ((step / length)[:-1] * (step / length)[1:]).sum(1) < 0.75
    cut = step * np.minimum(_BEVEL_M / length, 0.33)
    before, behind = profile[1:-1] - cut[:-1] * sharp[:, None], profile[1:-1] + cut[1:]
    corners = np.stack([before, behind], axis=1)[np.column_stack([np.ones_like(sharp), sharp])]
    return np.concatenate([profile[:1], corners, profile[-1:]])


def hollow(outline: np.ndarray, wall_m: float, base_m: float) -> Mesh:
    """A vessel with the (radius, height) `outline`, open at the top and solid up to `base_m`."""
    inner = outline - wall_m * _directions(outline)[:, ::-1] * [1, -1]
    inner[:, 0] = inner[:, 0].clip(0.001)
    base_m = min(base_m, inner[-1, 1] - 0.002)
    floor = [np.interp(base_m, np.maximum.accumulate(inner[:, 1]), inner[:, 0]), base_m]
    wall = inner[inner[:, 1] > base_m + 0.0005][::-1]
    return lathe(np.vstack([[0, outline[0, 1]], outline, wall, floor, [0, base_m]]))


def solid(outline: np.ndarray) -> Mesh:
    return lathe(np.vstack([[0, outline[0, 1]], outline, [0, outline[-1, 1]]]))


def cylinder(radius: float, height: float) -> Mesh:
    return solid(np.array([[radius, 0], [radius, height]]))


def ellipsoid(radius: float, height: float) -> Mesh:
    angle = np.linspace(0, np.pi, 17)
    return lathe(np.column_stack([radius * np.sin(angle), height * (1 - np.cos(angle)) / 2]), segments=28)


def pierced_square(side: float, hole_radius: float, bottom: float, top: float) -> Mesh:
    """A square tile with a round hole."""
    ring = lathe(
        np.array(
            [[hole_radius, bottom], [side / 2, bottom], [side / 2, top], [hole_radius, top], [hole_radius, bottom]]
        ),
        16,
    )
    radius = np.linalg.norm(ring.vertices[:, :2], axis=1)
    to_square = radius / np.abs(ring.vertices[:, :2]).max(1)
    return ring.widened(np.where(radius > (hole_radius + side / 2) / 2, to_square, 1))


def squared(mesh: Mesh, exponent: float, aspect: float) -> Mesh:
    """Push a round cross-section towards a rounded rectangle."""
    xy = mesh.vertices[:, :2]
    stretch = np.linalg.norm(xy, axis=1) / np.linalg.norm(xy, ord=exponent, axis=1)
    return mesh.widened(stretch).transformed(np.diag([1, aspect, 1]))


def lobed(mesh: Mesh, lobes: int, depth: float) -> Mesh:
    """Give a round cross-section flutes, petals or points."""
    return mesh.widened(1 + depth * np.cos(lobes * np.arctan2(mesh.vertices[:, 1], mesh.vertices[:, 0])))


def dented(mesh: Mesh, waves: np.ndarray) -> Mesh:
    """As uneven as blown glass or thin plastic. Each column of `waves` (3, N) is a wave vector in radians per metre."""
    return mesh.widened(1 + 0.02 * np.sin(mesh.vertices @ waves).mean(1))
