"""A solid of revolution: the shape of most glassware, and a bound for the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cdpr_ros.core.poses import circle, transform_points

Self = TypeVar("Self", bound="Solid")

PROFILE_STEPS = 17
_BOTTOM_THICKNESS_M, _RIM_WIDTH_M = 0.004, 0.0025


@dataclass(frozen=True, eq=False)
class Solid:
    center: np.ndarray  # (3,), the middle of its bounding cylinder
    axis: np.ndarray  # (3,), of unit length, from the bottom to the top
    length_m: float
    radii_m: np.ndarray  # at even steps from the bottom to the top
    is_open: bool  # at the top

    @property
    def diameter_m(self) -> float:
        return 2 * float(self.radii_m.max())

    @property
    def heights_m(self) -> np.ndarray:
        """Where along the axis each radius is, from the centre."""
        return np.linspace(-0.5, 0.5, len(self.radii_m)) * self.length_m

    @property
    def rotation(self) -> np.ndarray:
        """(3, 3), with the axis as its z."""
        return frame_around(self.axis)

    def transformed(self: Self, pose: np.ndarray) -> Self:
        return replace(self, center=transform_points(pose, self.center), axis=pose[:3, :3] @ self.axis)

    def rings(self, count: int = 24) -> np.ndarray:
        """(radii, count, 3) points on its side."""
        outward = circle(count) @ self.rotation.T[:2]
        return self.center + self.heights_m[:, None, None] * self.axis + self.radii_m[:, None, None] * outward

    def overhang_m(self, points: np.ndarray) -> np.ndarray:
        """By how much the bounding cylinder would have to grow to hold each of the (..., 3) points."""
        x, y, z = np.moveaxis((points - self.center) @ self.rotation, -1, 0)
        return np.maximum(np.abs(z) - self.length_m / 2, np.hypot(x, y) - self.diameter_m / 2)

    def first_hits(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (N, 3) rays from the origin: the multiple of each at which it meets the solid, or infinity, and the
        normal (N, 3) there. An open solid is a thin shell."""
        rotation = self.rotation.astype(np.float32)
        directions, heights, radii = rays @ rotation, self.heights_m.astype("f4"), self.radii_m.astype("f4")
        # Starting each ray beside the centre keeps float32 exact enough.
        start = rays @ self.center.astype("f4") / np.square(rays).sum(1)
        origins = start[:, None] * directions - (self.center @ rotation).astype("f4")
        slopes = np.diff(radii) / np.diff(heights)
        raised = np.array([self.is_open * _BOTTOM_THICKNESS_M, 0], "f4")  # the bottom, seen from inside
        end_heights = heights[[0, -1]] + raised * (directions[:, 2:] < 0)
        holes = np.array([0, self.is_open * max(radii[-1] - _RIM_WIDTH_M, radii[-1] / 2)], "f4")
        with np.errstate(divide="ignore", invalid="ignore"):
            hits = np.concatenate(
                [
                    _cone_hits(origins, directions, heights, radii),
                    _disc_hits(origins, directions, end_heights, radii, holes),
                ]
            )
            part, step = hits.argmin(0), hits.min(0)
            across = (origins + step[:, None] * directions)[:, :2]
            slope = np.append(slopes, [1e6, 1e6])[part]
            normals = np.column_stack([across / (np.linalg.norm(across, axis=1, keepdims=True) + 1e-9), -slope])
            normals /= -np.copysign(np.hypot(1, slope), (normals * directions).sum(1))[:, None]
        return start + step, normals @ rotation.T


@dataclass(frozen=True, eq=False)
class TransparentObject(Solid):
    """One transparent object with its cap and label, as a solid of revolution.

    Example:
        widest = max(estimate.objects, key=lambda each: each.diameter_m)
        top = widest.center + widest.axis * widest.length_m / 2
    """

    id: int  # its value in the instance image
    margin_m: float  # grown by this on every side, its bounding cylinder holds the whole object 19 times in 20
    confidence: float  # that it is a transparent object
    is_round: bool  # its surface is that of this solid. If not, the solid only bounds it
    name: str = ""  # of the known part that it is


def frame_around(axis: np.ndarray) -> np.ndarray:
    """A rotation (3, 3) whose z is the unit vector `axis`."""
    x, y, z = axis
    sign = np.copysign(1, z)
    a = -1 / (sign + z)
    return np.array([[1 + sign * x * x * a, x * y * a, x], [sign * x * y * a, sign + y * y * a, y], [-sign * x, -y, z]])


def _cone_hits(origins: np.ndarray, directions: np.ndarray, heights: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(segments, N): where each ray first meets the cone between two neighbouring radii."""
    (x, y, z), (dx, dy, dz) = origins.T.copy(), directions.T.copy()
    slopes, above = (np.diff(radii) / np.diff(heights))[:, None], z - heights[:-1, None]
    radius, growth = radii[:-1, None] + slopes * above, slopes * dz
    a, b = dx * dx + dy * dy - growth * growth, x * dx + y * dy - radius * growth
    root = np.sqrt(b * b - a * (x * x + y * y - radius * radius))
    middle, half = above - (heights[1] - heights[0]) / 2, 1.001 * (heights[1] - heights[0]) / 2
    first, second = (root - b) / a, (root + b) / -a
    for steps in (first, second):
        np.putmask(steps, ~(np.abs(middle + steps * dz) <= half), np.inf)
    return np.minimum(first, second)


def _disc_hits(
    origins: np.ndarray, directions: np.ndarray, heights: np.ndarray, radii: np.ndarray, holes: np.ndarray
) -> np.ndarray:
    """(2, N): where each ray meets the bottom and the top, outside the radii of their `holes`."""
    (x, y, z), (dx, dy, dz) = origins.T, directions.T
    steps = (heights.T - z) / dz
    radius = np.hypot(x + steps * dx, y + steps * dy)
    return np.where((radius <= 1.03 * radii[[0, -1], None]) & (radius >= holes[:, None]), steps, np.inf)
