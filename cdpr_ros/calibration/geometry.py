"""A lens, a depth camera's pose and the table's plane, from sightings of the board."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cdpr_ros.calibration.board import Sighting
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.resampling import Size

_MIN_LENS_VIEWS, _MIN_PAIRS = 6, 3
_MAX_ERROR = 0.001  # of the image's width
_MIN_TILT_SPREAD_DEG = 15
_MAX_DISAGREEMENT_M = 0.004


def calibrate_lens(sightings: Sequence[Sighting], size: Size) -> tuple[Camera, float]:
    """The camera, and the reprojection error in pixels."""
    if len(sightings) < _MIN_LENS_VIEWS:
        raise InputError(f"the board was found in {len(sightings)} frames; a lens needs {_MIN_LENS_VIEWS} or more")
    points, pixels = [each.points_m for each in sightings], [each.pixels for each in sightings]
    error_px, matrix, distortion, turns, _ = cv2.calibrateCamera(
        points, pixels, size[::-1], None, None, flags=cv2.CALIB_FIX_K3
    )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    if (normals @ normals.T).min() > np.cos(np.radians(_MIN_TILT_SPREAD_DEG)):
        raise InputError("the board has nearly the same tilt in all frames, which leaves the focal length open")
    _check_error(error_px, size[1])
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    return Camera(size[1], size[0], fx, fy, cx, cy, tuple(distortion.ravel().tolist())), float(error_px)


def calibrate_depth_pose(
    pairs: Sequence[tuple[Sighting, Sighting]], camera: Camera, depth_camera: Camera
) -> tuple[np.ndarray, float]:
    """(4, 4) from the depth camera's frame into the polarization camera's, and the pairs' scatter in metres."""
    if len(pairs) < _MIN_PAIRS:
        raise InputError(f"both cameras saw the board in {len(pairs)} pairs; the pose needs {_MIN_PAIRS} or more")
    # Two cameras may see different corners, but each places the whole board.
    ours, theirs = (
        np.concatenate([_placed(pair[0].points_m, pair[side], lens) for pair in pairs])
        for side, lens in enumerate((camera, depth_camera))
    )
    pose = np.eye(4)
    pose[:3, :3] = Rotation.align_vectors(ours - ours.mean(0), theirs - theirs.mean(0))[0].as_matrix()
    pose[:3, 3] = ours.mean(0) - pose[:3, :3] @ theirs.mean(0)
    disagreement_m = float(np.linalg.norm(theirs @ pose[:3, :3].T + pose[:3, 3] - ours, axis=1).mean())
    if disagreement_m > _MAX_DISAGREEMENT_M:
        raise InputError(
            f"the pairs disagree by {1e3 * disagreement_m:.0f} mm; check both calibrations, that the two lists are "
            "in the same order, and that the board stood still"
        )
    return pose, disagreement_m


def table_plane(sighting: Sighting, camera: Camera, thickness_m: float) -> np.ndarray:
    """Of the table that the board lies on."""
    plane = np.linalg.inv(_pose(sighting, camera))[2]
    return plane * np.sign(plane[3]) + [0, 0, 0, thickness_m]


def _placed(points_m: np.ndarray, sighting: Sighting, camera: Camera) -> np.ndarray:
    pose = _pose(sighting, camera)
    return points_m @ pose[:3, :3].T + pose[:3, 3]


def _pose(sighting: Sighting, camera: Camera) -> np.ndarray:
    pose, error_px = sighting.pose(camera)
    _check_error(error_px, camera.width)
    return pose


def _check_error(error_px: float, width: int) -> None:
    if error_px > _MAX_ERROR * width:
        raise InputError(f"the corners are {error_px:.1f} pixels off; the board must be flat and the frames sharp")
