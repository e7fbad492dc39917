"""The ChArUco board, and its corners in an image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError

SQUARES = (11, 7)  # odd rows: OpenCV 4.6 and its successors draw even ones differently
_MARKER_SHARE = 0.75
_MIN_CORNERS = 12
_aruco: Any = cv2.aruco
_HAS_DETECTOR_CLASS = hasattr(_aruco, "CharucoDetector")  # OpenCV 4.6, as on Jazzy, does not have it


@dataclass(frozen=True)
class BoardDetection:
    points_m: np.ndarray  # (N, 3) float32, on the board
    pixels: np.ndarray  # (N, 2) float32

    def pose(self, camera: Camera) -> tuple[np.ndarray, float]:
        """(4, 4) from the board into the camera's frame, and the reprojection error in pixels."""
        points = camera.undistort(self.pixels)
        if (valid := np.isfinite(points[:, 0])).sum() < _MIN_CORNERS:
            raise InputError("the board lies where the lens's calibration is not valid; move it towards the centre")
        _, rotations, positions, errors = cv2.solvePnPGeneric(self.points_m[valid], points[valid], np.eye(3), None)
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3:] = cv2.Rodrigues(rotations[0])[0], positions[0]
        return pose, float(np.ravel(errors)[0]) * camera.fx


def board_picture(square_px: int = 240) -> np.ndarray:
    board, size = _board(), (SQUARES[0] * square_px, SQUARES[1] * square_px)
    picture = board.generateImage(size) if _HAS_DETECTOR_CLASS else board.draw(size)
    return np.pad(picture, square_px // 2, constant_values=255)


def find_board(grey: np.ndarray, square_m: float) -> BoardDetection | None:
    """Detect the board in a linear intensity image (H, W) of any scale."""
    grey = (grey / max(float(np.quantile(grey, 0.99)), 1e-9)).clip(0, 1).astype(np.float32)
    board, display = _board(), (np.sqrt(grey) * 255).astype(np.uint8)
    corners = corner_ids = None
    if _HAS_DETECTOR_CLASS:
        corners, corner_ids, _, _ = _aruco.CharucoDetector(board).detectBoard(display)
    elif len((markers := _aruco.detectMarkers(display, board.dictionary))[0]):
        _, corners, corner_ids = _aruco.interpolateCornersCharuco(markers[0], markers[1], display, board)
    if corners is None or corner_ids is None or len(corner_ids) < _MIN_CORNERS:
        return None
    rows, columns = np.divmod(corner_ids.ravel(), SQUARES[0] - 1)
    if min(np.ptp(rows), np.ptp(columns)) < 2:
        return None
    # Refine the corners on the linear image. This also removes a half-pixel difference between OpenCV versions.
    radius = max(2, round(0.12 * np.linalg.norm(np.diff(corners.reshape(-1, 2), axis=0), axis=1).min()))
    corners = cv2.cornerSubPix(grey, corners.reshape(-1, 1, 2), (radius, radius), (-1, -1), (3, 50, 1e-3))
    points_m = np.column_stack([columns, rows, 0 * rows]) * square_m
    return BoardDetection(points_m.astype(np.float32), corners.reshape(-1, 2))


def _board() -> Any:
    dictionary = _aruco.getPredefinedDictionary(_aruco.DICT_4X4_50)
    if _HAS_DETECTOR_CLASS:
        return _aruco.CharucoBoard(SQUARES, 1.0, _MARKER_SHARE, dictionary)
    return _aruco.CharucoBoard_create(*SQUARES, 1.0, _MARKER_SHARE, dictionary)
