"""The solid of revolution that bounds a mesh."""

from __future__ import annotations

import cv2
import numpy as np

from cdpr_ros.geometry.objects.solid import PROFILE_STEPS, Solid

_ROUND = 0.9  # the area of the outline, over that of the circle around it
_OPEN_DEPTH = 0.12  # of the length


def bounding_solid(triangles: np.ndarray) -> tuple[Solid, bool]:
    """Of (N, 3, 3) triangles, and whether they are round.

    It stands on z if they are round seen from above, or else on whichever of x, y and z is longest.
    """
    vertices = triangles.reshape(-1, 3)
    _, radius, area = _cross_section(vertices, 2)
    axis = 2 if area > _ROUND * np.pi * radius**2 else int(np.ptp(vertices, axis=0).argmax())
    middle, radius, area = _cross_section(vertices, axis)
    low, high = vertices[:, axis].min(), vertices[:, axis].max()
    is_open = axis == 2 and _top_at(triangles, middle) < high - _OPEN_DEPTH * (high - low)
    radii = _profile((triangles[..., axis] - low) / (high - low), np.delete(triangles, axis, 2) - middle)
    center = np.insert(middle, axis, (low + high) / 2)
    solid = Solid(center, np.eye(3)[axis], float(high - low), radii * radius / radii.max(), bool(is_open))
    return solid, bool(area > _ROUND * np.pi * radius**2)


def _cross_section(vertices: np.ndarray, axis: int) -> tuple[np.ndarray, float, float]:
    """Seen along an axis: the centre and radius of the smallest circle around the object, and its outline's area."""
    hull_mm = cv2.convexHull(1e3 * np.delete(vertices, axis, 1).astype(np.float32))
    middle_mm, radius_mm = cv2.minEnclosingCircle(hull_mm)
    return np.array(middle_mm) / 1e3, radius_mm / 1e3, cv2.contourArea(hull_mm) / 1e6


def _top_at(triangles: np.ndarray, point: np.ndarray) -> float:
    """The height of the highest triangle over (x, y)."""
    x, y = (triangles[..., :2] - point - [3e-4, 2e-4]).transpose(2, 0, 1)  # a lathe leaves a pinhole on its axis
    sides = x * np.roll(y, 1, 1) - y * np.roll(x, 1, 1)
    covering = (sides > 0).all(1) | (sides < 0).all(1)
    return float(triangles[covering, :, 2].max(initial=-np.inf))


def _profile(heights: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The largest radius at which an edge crosses each level. `heights` (N, 3) of the corners go from 0 to 1."""
    radii = np.linalg.norm(across, axis=2)
    ends, end_radii, profile = np.roll(heights, 1, 1), np.roll(radii, 1, 1), []
    for level in np.linspace(0.01, 0.99, PROFILE_STEPS):
        crosses = (heights < level) != (ends < level)
        share = (level - heights[crosses]) / (ends - heights)[crosses]
        profile.append((radii[crosses] + share * (end_radii - radii)[crosses]).max(initial=1e-3))
    return np.array(profile)
