"""A solid of revolution: the shape of most glassware, and a bound for the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

from cdpr_ros.core.poses import circle, transform_points

Self = TypeVar("Self", bound="Solid")

PROFILE_STEPS = 17
_BOTTOM_THICKNESS_M, _RIM_WIDTH_M = 0.004, 0.0025
_PROFILE_TOLERANCE_M = 0.0002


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

    @cached_property
    def heights_m(self) -> np.ndarray:
        """Where along the axis each radius is, from the centre."""
        return (np.arange(len(self.radii_m)) / (len(self.radii_m) - 1) - 0.5) * self.length_m

    @cached_property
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
        x, y, z = ((points - self.center) @ self.rotation).T
        return np.maximum(np.abs(z) - self.length_m / 2, np.hypot(x, y) - self.diameter_m / 2).T

    def first_hits(self, rays: np.ndarray) -> np.ndarray:
        """For (3, N) rays from the origin: the multiple of each at which it meets the solid, or infinity.

        An open solid is a thin shell.
        """
        (heights, radii), to_own = self._corners, self.rotation.T.astype("f4")
        directions, centre = to_own @ rays, to_own @ self.center.astype("f4")
        # Starting each ray beside the centre keeps float32 exact enough.
        start = centre @ directions / np.square(directions).sum(0)
        origins = start * directions - centre[:, None]
        bottom = heights[0] + np.float32(self.is_open * _BOTTOM_THICKNESS_M) * (directions[2] < 0)  # seen from inside
        opening = self.is_open * max(radii[-1] - _RIM_WIDTH_M, radii[-1] / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            hits = np.minimum(
                _disc_hits(origins, directions, bottom, radii[0]),
                _disc_hits(origins, directions, heights[-1], radii[-1], opening),
            )
            hits = start + np.minimum(hits, _cone_hits(origins, directions, heights, radii).min(0))
        return np.where(hits > 0, hits, np.inf)

    def normals_at(self, points: np.ndarray) -> np.ndarray:
        """For (N, 3) points on its surface: the normals, on the side that faces the origin."""
        (heights, radii), (x, y, z) = self._corners, ((points - self.center) @ self.rotation).T
        distance, slopes = np.hypot(x, y), np.diff(radii) / np.diff(heights)
        is_on_side = np.abs(distance - np.interp(z, heights, radii)) < _PROFILE_TOLERANCE_M
        rise = np.where(is_on_side, -slopes[np.searchsorted(heights[1:-1], z)] * distance, 1)
        normals = np.column_stack([x * is_on_side, y * is_on_side, rise]) @ self.rotation.T
        return normals / -np.copysign(np.linalg.norm(normals, axis=1), (normals * points).sum(1))[:, None]

    @cached_property
    def _corners(self) -> np.ndarray:
        """The heights and radii (2, N) at which its profile bends. Most of a profile is straight."""
        profile_mm = 1e3 * np.column_stack([self.heights_m, self.radii_m]).astype("f4")
        profile_mm[~np.isfinite(profile_mm)] = 0  # or OpenCV would hang
        return cv2.approxPolyDP(profile_mm, 1e3 * _PROFILE_TOLERANCE_M, closed=False)[:, 0].T / 1e3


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
    x, y, z = axis.tolist()
    sign = math.copysign(1, z)
    a = -1 / (sign + z)
    return np.array([[1 + sign * x * x * a, x * y * a, x], [sign * x * y * a, sign + y * y * a, y], [-sign * x, -y, z]])


def _cone_hits(origins: np.ndarray, directions: np.ndarray, heights: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(segments, N): where each ray first meets the cone between two neighbouring radii."""
    (x, y, z), (dx, dy, dz) = origins, directions
    slopes, above = (np.diff(radii) / np.diff(heights))[:, None], z - heights[:-1, None]
    radius, growth = radii[:-1, None] + slopes * above, slopes * dz
    a, b = dx * dx + dy * dy - growth * growth, x * dx + y * dy - radius * growth
    root = np.sqrt(b * b - a * (x * x + y * y - radius * radius))
    half = np.diff(heights)[:, None] / 2
    middle = above - half
    first, second = (root - b) / a, (root + b) / -a
    for steps in (first, second):
        np.putmask(steps, ~(np.abs(middle + steps * dz) <= 1.001 * half), np.inf)
    return np.minimum(first, second)


def _disc_hits(
    origins: np.ndarray, directions: np.ndarray, height: np.ndarray, radius: float, opening: float = 0
) -> np.ndarray:
    """(N,): where each ray meets an end, outside the radius of its `opening`."""
    (x, y, z), (dx, dy, dz) = origins, directions
    steps = (height - z) / dz
    distance = np.sqrt(np.square(x + steps * dx) + np.square(y + steps * dy))
    return np.where((distance <= 1.03 * radius) & (distance >= opening), steps, np.inf)
