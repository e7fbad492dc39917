"""The description of a scene. Metres, z up, and the table top is z = 0."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.simulation.scenes.shapes import Mesh, rotation


class Material(IntEnum):
    """The values are those of `material.png`."""

    PLASTIC = 0
    METAL = 128
    GLASS = 255


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    material: Material
    texture: np.ndarray  # (N, N, 3) linear reflectance; the tint of glass and metal
    roughness: float = 0.1  # of glass: the share of light that dust and scratches scatter
    refractive_index: float = 1.5
    extinction: float = 0.0  # the index's imaginary part, for metal


@dataclass(frozen=True)
class Scene:
    parts: list[Part]
    sky: np.ndarray  # (H, W, 3) latitude-longitude radiance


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
        return cls(position, level @ rotation(z=roll_rad), fov_deg)

    @property
    def table_plane(self) -> tuple[float, ...]:
        return (*self.rotation[2].tolist(), float(self.position[2]))

    def camera(self, width: int, height: int) -> Camera:
        return Camera.centred(width, height, float(width / 2 / np.tan(np.radians(self.horizontal_fov_deg) / 2)))
