"""Sets objects down on a table and on each other without overlap, and records the transparent ones."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.core.poses import rigid, transform_points
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.geometry.objects.bounding import bounding_solid
from cdpr_ros.simulation.scenes.scene import MAX_INSTANCES, Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh, rotation

GAP_M = 0.0003  # keeps bases out of the surface below
_CELL_M = 0.004
_CELLS = 320
_TALLEST_SUPPORT_M = 0.14

Item = tuple[list[Part], np.ndarray]  # upright parts, and the (4, 4) pose that puts them into a group


class Tabletop:
    def __init__(self, low: np.ndarray, high: np.ndarray) -> None:
        """`low` and `high` are the (x, y) corners of the area that objects are dropped into."""
        self.low, self.high = low, high
        self.level_m = 0.0  # of that area
        self.parts: list[Part] = []
        self.objects: list[GroundTruthObject] = []
        self._heights = np.zeros((_CELLS, _CELLS))  # above `level_m`; infinite where nothing can stand

    def confine(self, half_size: np.ndarray, level_m: float) -> None:
        """From now on, objects stand only within this rectangle around the origin, at this height."""
        self.low, self.high, self.level_m = -half_size, half_size, level_m
        outside = np.abs(np.arange(_CELLS) + 0.5 - _CELLS / 2) * _CELL_M > half_size[:, None]
        self._heights[:, outside[0]] = self._heights[outside[1]] = np.inf

    def put(self, parts: list[Part], pose: np.ndarray) -> None:
        """Add one object at a given pose, whatever is there already."""
        instance = 0
        if parts[0].material == Material.GLASS:
            if (instance := len(self.objects) + 1) > MAX_INSTANCES:
                return
            self.objects.append(bounding_cylinder(instance, [part.mesh for part in parts]).transformed(pose))
        self.parts += [
            replace(part, mesh=part.mesh.transformed(pose[:3, :3]).moved(*pose[:3, 3]), instance=instance)
            for part in parts
        ]

    def drop(self, rng: Generator, group: list[Item], is_support: bool = False, on_anything: bool = False) -> None:
        """Set a rigid group down at a random free spot, if there is one. Others may later stand on a support."""
        vertices = np.concatenate(
            [transform_points(pose, part.mesh.vertices) for parts, pose in group for part in parts]
        )
        bottom, top = vertices.min(0), vertices.max(0)
        hull = cv2.convexHull(vertices[:, :2].astype(np.float32))[:, 0]
        for shift in rng.uniform(self.low, self.high, (20, 2)) - (bottom + top)[:2] / 2:
            cells = ((hull + shift) / _CELL_M + _CELLS / 2).astype(np.int32)
            footprint = cv2.fillConvexPoly(np.zeros(self._heights.shape, np.uint8), cells, 1) > 0
            below = self._heights[footprint]
            rest_m = below.max(initial=0)
            if (
                below.size
                and rest_m < _TALLEST_SUPPORT_M
                and (on_anything or np.mean(below == rest_m) > 0.8 or rest_m < 0.003)
            ):
                self._heights[footprint] = rest_m + top[2] - bottom[2] if is_support else np.inf
                move = translation(shift[0], shift[1], self.level_m + rest_m + GAP_M - bottom[2])
                for parts, pose in group:
                    self.put(parts, move @ pose)
                return


def bounding_cylinder(instance: int, meshes: list[Mesh]) -> GroundTruthObject:
    solid, _ = bounding_solid(np.concatenate([mesh.vertices[mesh.faces] for mesh in meshes]))
    return GroundTruthObject.around(solid, instance)


def translation(x: float, y: float, z: float) -> np.ndarray:
    return rigid(np.eye(3), (x, y, z))


def turn(tilt_rad: float = 0.0, heading_rad: float = 0.0) -> np.ndarray:
    """(4, 4) that tilts about x, and then turns about z."""
    return rigid(rotation(z=heading_rad) @ rotation(x=tilt_rad), (0, 0, 0))
