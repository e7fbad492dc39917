"""Hand-eye calibration: the camera's pose on a robot, from views of the board."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from cdpr_ros.calibration.board import BoardDetection
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import moved_pose, transform_points

_MIN_VIEWS = 5
_MIN_TURN_DEG = 5  # root mean square, about the second axis
_MAX_ERROR_M = 0.004
_MAX_SCALE_ERROR = 0.005


def calibrate_hand_eye(
    detections: Sequence[BoardDetection], mount_poses: Sequence[np.ndarray], camera: Camera
) -> tuple[np.ndarray, float]:
    """The optical frame's pose in the frame that the camera is mounted on, and the error at the board in metres.

    Each of `mount_poses` is that frame's pose in the frame that the board is fixed to.
    """
    if len(detections) < _MIN_VIEWS:
        raise InputError(f"the board was found in {len(detections)} frames; this step needs {_MIN_VIEWS} or more")
    mounts, boards = np.array(mount_poses), np.array([detection.pose(camera)[0] for detection in detections])
    turns = (Rotation.from_matrix(mounts[0, :3, :3]).inv() * Rotation.from_matrix(mounts[:, :3, :3])).as_rotvec(True)
    if np.linalg.svd(turns - turns.mean(0), compute_uv=False)[1] / len(turns) ** 0.5 < _MIN_TURN_DEG:
        raise InputError("the poses turn about only one axis, which leaves the position open; tilt the wrist as well")
    start = np.eye(4)
    start[:3, :3], start[:3, 3:] = cv2.calibrateHandEye(
        list(mounts[:, :3, :3]),
        list(mounts[:, :3, 3]),
        list(boards[:, :3, :3]),
        list(boards[:, :3, 3]),
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    if not np.isfinite(start).all():
        start = np.eye(4)
    pose, scale, error = _refined(start, mounts[0] @ start @ boards[0], detections, mounts, camera)
    if not (error_m := error * float(boards[:, 2, 3].mean())) < _MAX_ERROR_M:
        raise InputError(
            f"the frames and the poses disagree by {1e3 * error_m:.0f} mm; check their order, --mount, "
            "and that the poses are the flange's in the base frame, in metres"
        )
    if abs(scale - 1) > _MAX_SCALE_ERROR:
        raise InputError(
            f"by the robot's movements, the squares are {scale:.3f} times --square-m; "
            "measure ten of them together, and check the lens's calibration"
        )
    return pose, error_m


def _refined(
    pose: np.ndarray, board: np.ndarray, detections: Sequence[BoardDetection], mounts: np.ndarray, camera: Camera
) -> tuple[np.ndarray, float, float]:
    """The pose, the board's true size over its stated one, and the reprojection error on the plane z = 1.

    All views are fitted together, since one view's distance and tilt are noisy.
    """
    detected = np.concatenate([camera.undistort(detection.pixels) for detection in detections])

    def residuals(changes: np.ndarray) -> np.ndarray:
        in_camera = np.linalg.inv(mounts @ moved_pose(pose, changes[:6])) @ moved_pose(board, changes[6:12])
        in_camera[:, :3, :3] *= 1 + changes[12]
        points = np.concatenate(
            [transform_points(view, each.points_m) for each, view in zip(detections, in_camera, strict=True)]
        )
        return np.nan_to_num(points[:, :2] / points[:, 2:] - detected).ravel()

    fit = least_squares(residuals, np.zeros(13), max_nfev=50)
    return moved_pose(pose, fit.x[:6]), 1 + fit.x[12], float(np.sqrt(2 * np.mean(fit.fun**2)))
