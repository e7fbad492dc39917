"""The description of a scene. Metres, z up, and the table top is z = 0."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.poses import rigid
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.simulation.scenes.shapes import Mesh, rotation

MAX_INSTANCES = 48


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
    instance: int = 0  # the id of the transparent object that it belongs to, or 0


@dataclass(frozen=True)
class Workspace:
    """Where the objects are, so that a camera can be aimed at them."""

    radius_m: float = 0.2
    height_m: float = 0.0  # of the surface that most of them stand on
    min_elevation_deg: float = 8.0  # from any lower, a tote's wall would hide them
    objects: tuple[GroundTruthObject, ...] = ()


@dataclass(frozen=True)
class Scene:
    parts: list[Part]
    sky: np.ndarray  # (H, W, 3) latitude-longitude radiance
    workspace: Workspace = field(default_factory=Workspace)


@dataclass(frozen=True)
class View:
    position: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3), columns are the optical axes in the world
    horizontal_fov_deg: float
    centre: tuple[float, float] = (0.0, 0.0)  # of the image, on the plane z = 1; not zero for a crop of a wider view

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

    @property
    def pose(self) -> np.ndarray:
        """(4, 4), the optical frame in the scene."""
        return rigid(self.rotation, self.position)

    def camera(self, width: int, height: int) -> Camera:
        focal_px = float(width / 2 / np.tan(np.radians(self.horizontal_fov_deg) / 2))
        centred = Camera.centred(width, height, focal_px)
        return replace(centred, cx=centred.cx - self.centre[0] * focal_px, cy=centred.cy - self.centre[1] * focal_px)
