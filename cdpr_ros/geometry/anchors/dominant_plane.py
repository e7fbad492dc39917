"""Finds the table in a depth image by RANSAC, as a hint for the model."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.geometry.anchors.alignment import centrality
from cdpr_ros.geometry.robust import least_squares, subsample

_HYPOTHESES = 64
_TOLERANCE = 0.01  # of the depth
_MIN_SHARE = 0.25
_MIN_POINTS = 100


def dominant_plane(sensor_m: Tensor, camera: Camera) -> np.ndarray | None:
    """a, b, c, d of the plane that fills most of the image's middle, facing the camera; None if no plane does."""
    depth_m, rays = subsample(sensor_m > 0, sensor_m, camera.rays(sensor_m.device))
    if len(depth_m) < _MIN_POINTS:
        return None
    points, weights = (rays * depth_m).T, centrality(rays, camera)
    # A plane is the vector whose product with each of its points is 1.
    triples = points[np.random.default_rng(0).integers(len(points), size=(_HYPOTHESES, 3))].astype(float)
    planes = np.linalg.solve(triples + 1e-9 * np.eye(3), np.ones((_HYPOTHESES, 3, 1)))[..., 0]
    plane = planes[((np.abs(planes @ points[::4].T - 1) < _TOLERANCE) @ weights[::4]).argmax()]
    for _ in range(2):
        inliers = np.abs(points @ plane - 1) < _TOLERANCE
        plane = least_squares(points, np.ones(len(points)), inliers, ridge=1e-9)
    return np.append(-plane, 1) / np.linalg.norm(plane) if weights[inliers].sum() > _MIN_SHARE * weights.sum() else None
