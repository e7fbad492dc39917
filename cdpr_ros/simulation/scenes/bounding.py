"""The true bounding cylinder of an object's meshes."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.simulation.scenes.shapes import Mesh

_ROUND = 0.9  # the area of the outline, over that of the circle around it
_OPEN_DEPTH = 0.12  # of the length


def bounding_cylinder(instance: int, meshes: Sequence[Mesh]) -> GroundTruthObject:
    """About z if the object is round seen from above, or else about whichever of x, y and z is longest."""
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    _, radius, area = _cross_section(vertices, 2)
    axis = 2 if area > _ROUND * np.pi * radius**2 else int(np.ptp(vertices, axis=0).argmax())
    middle, radius, _ = _cross_section(vertices, axis)
    low, high = vertices[:, axis].min(), vertices[:, axis].max()
    is_open = axis == 2 and max(_top_at(mesh, middle) for mesh in meshes) < high - _OPEN_DEPTH * (high - low)
    center = np.insert(middle, axis, (low + high) / 2)
    return GroundTruthObject(
        instance, center.tolist(), np.eye(3)[axis].tolist(), round(high - low, 5), round(2 * radius, 5), bool(is_open)
    )


def _cross_section(vertices: np.ndarray, axis: int) -> tuple[np.ndarray, float, float]:
    """Seen along an axis: the centre and radius of the smallest circle around the object, and its outline's area."""
    hull_mm = cv2.convexHull(1e3 * np.delete(vertices, axis, 1).astype(np.float32))
    middle_mm, radius_mm = cv2.minEnclosingCircle(hull_mm)
    return np.array(middle_mm) / 1e3, radius_mm / 1e3, cv2.contourArea(hull_mm) / 1e6


def _top_at(mesh: Mesh, point: np.ndarray) -> float:
    """The height of the highest triangle over (x, y)."""
    corners = mesh.vertices[mesh.faces]
    x, y = (corners[..., :2] - point - [3e-4, 2e-4]).transpose(2, 0, 1)  # a lathe leaves a pinhole on its axis
    sides = x * np.roll(y, 1, 1) - y * np.roll(x, 1, 1)
    covering = (sides > 0).all(1) | (sides < 0).all(1)
    return float(corners[covering, :, 2].max(initial=-np.inf))
