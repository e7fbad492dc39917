"""Applies and inverts a lens model, inside the range of angles where it can be inverted."""

from __future__ import annotations

from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import median_filter

from cdpr_ros.core.poses import circle

_WIDEST_DEG = 75  # from the axis. A rectified image cannot show much more
_LEAST_SLOPE = 0.2  # image radius for each radian; towards a fold it falls to 0
_TOLERANCE = 2e-5  # on the plane z = 1
_STEP = 1e-6


def distort(points: np.ndarray, coefficients: tuple[float, ...], fisheye: bool) -> np.ndarray:
    """Where the lens moves (N, 2) points on the plane z = 1."""
    if fisheye:
        return np.asarray(cv2.fisheye.distortPoints(points[:, None], np.eye(3), np.array(coefficients)))[:, 0]
    rays, zero = np.column_stack([points, np.ones(len(points))]), np.zeros(3)
    return np.asarray(cv2.projectPoints(rays, zero, zero, np.eye(3), np.array(coefficients))[0])[:, 0]


def undistort(seen: np.ndarray, coefficients: tuple[float, ...], fisheye: bool) -> np.ndarray:
    """The inverse of `distort`, and NaN where it has none.

    OpenCV's answer is only the start for Newton's method, since it stops early and diverges near a fold.
    """
    lens, limit = cv2.fisheye if fisheye else cv2, valid_radius(coefficients, fisheye)
    points = np.asarray(lens.undistortPoints(seen[:, None], np.eye(3), np.array(coefficients)))[:, 0]
    points = np.where(np.linalg.norm(points, axis=1, keepdims=True) < limit, points, seen)
    unsolved = np.arange(len(seen))
    for _ in range(12):
        guess = points[unsolved]
        guess = points[unsolved] = guess * limit / np.linalg.norm(guess, axis=1, keepdims=True).clip(limit)
        reached = distort(guess, coefficients, fisheye)
        is_off = np.abs(reached - seen[unsolved]).max(1) > _TOLERANCE
        if not is_off.any():
            return points
        unsolved, guess, reached = unsolved[is_off], guess[is_off], reached[is_off]
        jacobian = np.dstack([distort(guess + step, coefficients, fisheye) - reached for step in _STEP * np.eye(2)])
        points[unsolved] += _STEP * np.linalg.solve(jacobian, (seen[unsolved] - reached)[..., None])[..., 0]
    points[unsolved] = np.nan
    return points


@lru_cache(maxsize=8)
def valid_radius(coefficients: tuple[float, ...], fisheye: bool) -> float:
    """On the plane z = 1. A fitted polynomial often turns back beyond the part of the image that the board reached."""
    angles, directions = np.radians(np.arange(0, _WIDEST_DEG, 0.1)), circle(16)
    seen = distort((np.tan(angles)[:, None, None] * directions).reshape(-1, 2), coefficients, fisheye)
    slopes = np.diff((seen.reshape(len(angles), -1, 2) * directions).sum(2), axis=0).min(1) / np.diff(angles)
    slopes = median_filter(slopes, 21, mode="nearest")  # a rational model may have a pole that a zero all but cancels
    return float(np.tan(angles[max(1, np.cumprod(slopes > _LEAST_SLOPE).sum())]))
