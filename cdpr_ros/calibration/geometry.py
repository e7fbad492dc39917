"""Intrinsics, a depth camera's extrinsics and the table plane, from detections of the board."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cdpr_ros.calibration.board import BoardDetection
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import transform_points
from cdpr_ros.core.resampling import Size

_MIN_LENS_VIEWS, _MIN_PAIRS = 6, 3
_MAX_ERROR = 0.001  # of the image's width
_MIN_TILT_SPREAD_DEG = 15
_MAX_DISAGREEMENT_M = 0.004


def calibrate_lens(detections: Sequence[BoardDetection], size: Size) -> tuple[Camera, float]:
    """The intrinsics, and the reprojection error in pixels."""
    if len(detections) < _MIN_LENS_VIEWS:
        raise InputError(f"the board was found in {len(detections)} frames; a lens needs {_MIN_LENS_VIEWS} or more")
    points, pixels = [each.points_m for each in detections], [each.pixels for each in detections]
    error_px, matrix, distortion, rotations, _ = cv2.calibrateCamera(
        points, pixels, size[::-1], None, None, flags=cv2.CALIB_FIX_K3
    )
    normals = np.array([cv2.Rodrigues(rotation)[0][:, 2] for rotation in rotations])
    if (normals @ normals.T).min() > np.cos(np.radians(_MIN_TILT_SPREAD_DEG)):
        raise InputError("the board has nearly the same tilt in all frames, so the focal length is ambiguous")
    _check_error(error_px, size[1])
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    return Camera(size[1], size[0], fx, fy, cx, cy, tuple(distortion.ravel().tolist())), float(error_px)


def calibrate_depth_pose(
    pairs: Sequence[tuple[BoardDetection, BoardDetection]], camera: Camera, depth_camera: Camera
) -> tuple[np.ndarray, float]:
    """(4, 4) from the depth camera's frame into the polarization camera's, and the mean residual in metres."""
    if len(pairs) < _MIN_PAIRS:
        raise InputError(f"both cameras saw the board in {len(pairs)} pairs; the pose needs {_MIN_PAIRS} or more")
    # Two cameras may see different corners, but each gives the pose of the whole board.
    target, source = (
        np.concatenate([_in_camera_frame(pair[0].points_m, pair[side], lens) for pair in pairs])
        for side, lens in enumerate((camera, depth_camera))
    )
    pose = np.eye(4)
    pose[:3, :3] = Rotation.align_vectors(target - target.mean(0), source - source.mean(0))[0].as_matrix()
    pose[:3, 3] = target.mean(0) - pose[:3, :3] @ source.mean(0)
    disagreement_m = float(np.linalg.norm(transform_points(pose, source) - target, axis=1).mean())
    if disagreement_m > _MAX_DISAGREEMENT_M:
        raise InputError(
            f"the pairs disagree by {1e3 * disagreement_m:.0f} mm; check both calibrations, that the two lists are "
            "in the same order, and that the board stood still"
        )
    return pose, disagreement_m


def table_plane(detection: BoardDetection, camera: Camera, thickness_m: float) -> np.ndarray:
    """The plane of the table that the board lies on."""
    plane = np.linalg.inv(_pose(detection, camera))[2]
    return plane * np.sign(plane[3]) + [0, 0, 0, thickness_m]


def _in_camera_frame(points_m: np.ndarray, detection: BoardDetection, camera: Camera) -> np.ndarray:
    pose = _pose(detection, camera)
    return transform_points(pose, points_m)


def _pose(detection: BoardDetection, camera: Camera) -> np.ndarray:
    pose, error_px = detection.pose(camera)
    _check_error(error_px, camera.width)
    return pose


def _check_error(error_px: float, width: int) -> None:
    if error_px > _MAX_ERROR * width:
        raise InputError(f"the corners are {error_px:.1f} pixels off; the board must be flat and the frames sharp")
