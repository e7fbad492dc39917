"""Finds the table in a depth image by RANSAC, as a hint for the model."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.geometry.anchors.alignment import centrality
from cdpr_ros.geometry.robust import least_squares, subsample
from cdpr_ros.geometry.surfaces import height_above

_HYPOTHESES = 64
_TOLERANCE = 0.01  # of the depth
_MIN_SHARE, _MIN_LARGEST_SHARE = 0.15, 0.25  # of the image, favouring its middle
_MIN_POINTS, _MAX_PLANES = 100, 3
_LOAD_HEIGHTS_M, _LOAD_GAIN = (-0.02, 0.15), 8.0


def support_plane(sensor_m: Tensor, camera: Camera) -> np.ndarray | None:
    """a, b, c, d of the large plane that the scene stands on, facing the camera; None if there is no large plane.

    A wall or the floor may be larger than the table, but little else is near it. That holds at any roll of the camera.
    """
    depth_m, rays = subsample(sensor_m > 0, sensor_m, camera.rays(sensor_m.device))
    if len(depth_m) < _MIN_POINTS:
        return None
    points, weights = (rays * depth_m).T, centrality(rays, camera)
    weights /= weights.sum()

    def score(plane: np.ndarray, share: float) -> float:
        heights_m = height_above(plane, rays, depth_m)
        return np.log(share) + _LOAD_GAIN * weights @ (
            (heights_m > _LOAD_HEIGHTS_M[0]) & (heights_m < _LOAD_HEIGHTS_M[1])
        )

    planes = list(islice(_large_planes(points, weights), _MAX_PLANES))
    return max(planes, key=lambda each: score(*each))[0] if planes and planes[0][1] > _MIN_LARGEST_SHARE else None


def _large_planes(points: np.ndarray, weights: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Each with the weight of its points, the largest first."""
    while weights.sum() > _MIN_SHARE:
        # A plane is the vector whose product with each of its points is 1.
        triples = points[np.random.default_rng(0).integers(len(points), size=(_HYPOTHESES, 3))].astype(float)
        planes = np.linalg.solve(triples + 1e-9 * np.eye(3), np.ones((_HYPOTHESES, 3, 1)))[..., 0]
        plane = planes[((np.abs(planes @ points[::4].T - 1) < _TOLERANCE) @ weights[::4]).argmax()]
        for _ in range(2):
            inliers = np.abs(points @ plane - 1) < _TOLERANCE
            plane = least_squares(points, np.ones(len(points)), inliers, ridge=1e-9)
        if (share := float(weights[inliers].sum())) < _MIN_SHARE:
            return
        yield np.append(-plane, 1) / np.linalg.norm(plane), share
        is_left = np.abs(points @ plane - 1) > 2 * _TOLERANCE
        points, weights = points[is_left], weights[is_left]
