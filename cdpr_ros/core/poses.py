"""Directions, and rigid transforms as (4, 4) matrices. Quaternions are x, y, z, w, as in ROS."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_STILL_M_S = 0.005


def rigid(rotation: np.ndarray, position: ArrayLike) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, position
    return matrix


def pose_matrix(pose: Sequence[float]) -> np.ndarray:
    """The matrix of x, y, z, qx, qy, qz, qw."""
    return rigid(Rotation.from_quat(pose[3:]).as_matrix(), pose[:3])


def pose_numbers(matrix: np.ndarray) -> list[float]:
    """x, y, z, qx, qy, qz, qw, with a positive qw."""
    quaternion = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return [*matrix[:3, 3].tolist(), *(quaternion * np.copysign(1, quaternion[3])).tolist()]


def transform_points(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 3) points from the frame that `pose` places into the frame that it is given in."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def untransform_points(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The inverse of `transform_points`."""
    return (points - pose[:3, 3]) @ pose[:3, :3]


def moved_pose(pose: np.ndarray, change: np.ndarray) -> np.ndarray:
    """After a shift and a rotation vector, (6,), both in the pose's own frame."""
    return pose @ rigid(Rotation.from_rotvec(change[3:]).as_matrix(), change[:3])


def interpolate_poses(start: np.ndarray, end: np.ndarray, fraction: float) -> np.ndarray:
    """Linear in position and spherical in rotation, as in tf2. A `fraction` outside 0 to 1 extrapolates."""
    first, last = Rotation.from_matrix(start[:3, :3]), Rotation.from_matrix(end[:3, :3])
    rotation = first * Rotation.from_rotvec(fraction * (first.inv() * last).as_rotvec())
    return rigid(rotation.as_matrix(), start[:3, 3] + fraction * (end[:3, 3] - start[:3, 3]))


def apparent_motion_m(start: np.ndarray, end: np.ndarray) -> float:
    """How far a camera moved between two poses, or a point at a typical working distance in front of it."""
    return float(np.linalg.norm((end - start) @ [[0, 0], [0, 0], [0, 0.5], [1, 1]], axis=0).max())


def stands_still(start: np.ndarray, end: np.ndarray, interval_ns: int) -> bool:
    """Whether a camera with these two poses is still enough that neither blur nor an error in its stamps matters."""
    return apparent_motion_m(start, end) <= _STILL_M_S * min(abs(interval_ns) / 1e9, 0.2) + 1e-4


@cache
def circle(count: int) -> np.ndarray:
    """(count, 2) unit vectors at even angles. Cached: do not modify it."""
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.cos(turns), np.sin(turns)])
