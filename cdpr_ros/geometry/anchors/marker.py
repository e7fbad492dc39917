"""The table's plane from an AprilTag or ArUco marker that lies on it."""

from __future__ import annotations

import cv2
import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError

_MIN_SIDE_PX = 24
_MAX_REPROJECTION_PX = 1.0
_UNIT_CORNERS = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2


def find_marker_plane(
    light: np.ndarray, camera: Camera, family: str, wanted_id: int, size_m: float
) -> tuple[tuple[float, ...], np.ndarray]:
    """a, b, c, d and the marker's centre, from linear, rectified grey `light`. `wanted_id` -1 takes the largest."""
    outlines = [corners for number, corners in _detect(light, family) if wanted_id in (-1, number)]
    if not outlines:
        raise AnchorError(f"no {family} marker{'' if wanted_id < 0 else f' with id {wanted_id}'} is in view")
    corners = max(outlines, key=cv2.contourArea)
    side_px = cv2.contourArea(corners) ** 0.5
    if side_px < _MIN_SIDE_PX:
        raise AnchorError(f"it is too small in the image; use one over {_MIN_SIDE_PX / side_px:.1f} times as wide")

    _, turns, positions, errors = cv2.solvePnPGeneric(
        size_m * _UNIT_CORNERS,
        _refined(light, corners, side_px),
        camera.matrix,
        np.zeros(4),
        flags=cv2.SOLVEPNP_IPPE_SQUARE,
    )
    if errors[0, 0] > _MAX_REPROJECTION_PX:
        raise AnchorError("it does not look square; check that it lies flat, and check the calibration")
    normal = cv2.Rodrigues(turns[0])[0][:, 2]
    return (*normal.tolist(), -float(normal @ positions[0][:, 0])), positions[0][:, 0]


def _detect(light: np.ndarray, family: str) -> list[tuple[int, np.ndarray]]:
    grey = (np.sqrt(light) * 255).astype(np.uint8)
    dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{family.upper().removeprefix('ARUCO_')}"))
    if hasattr(cv2.aruco, "ArucoDetector"):
        outlines, numbers, _ = cv2.aruco.ArucoDetector(dictionary).detectMarkers(grey)
    else:  # OpenCV 4.6, as on Jazzy
        outlines, numbers, _ = cv2.aruco.detectMarkers(grey, dictionary)  # type: ignore[attr-defined]
    return [(int(np.ravel(numbers)[index]), outline.reshape(4, 2)) for index, outline in enumerate(outlines)]


def _refined(light: np.ndarray, corners: np.ndarray, side_px: float) -> np.ndarray:
    """Corners where straight lines fitted to the four sides meet.

    OpenCV's own corners lie about half a pixel inside, which on a small marker is 2% of the distance.
    """
    along, reach = np.linspace(0.15, 0.85, 24)[:, None], min(4.0, side_px / 12)
    across = np.linspace(-reach, reach, 33)
    lines = []
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        outward = (end - start)[::-1] * [1, -1] / np.linalg.norm(end - start)
        on_side = start + along * (end - start)
        x, y = (on_side[:, None] + across[:, None] * outward).astype(np.float32).transpose(2, 0, 1)
        profiles = cv2.remap(light, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(float)
        black, white = profiles[:, :3].mean(), profiles[:, -3:].mean()
        dark_share = ((white - (profiles[:, 1:] + profiles[:, :-1]) / 2) / max(white - black, 1e-6)).mean(1)
        edge = on_side + (2 * dark_share[:, None] - 1) * reach * outward
        dx, dy, x0, y0 = cv2.fitLine(edge.astype(np.float32), cv2.DIST_HUBER, 0, 0.001, 0.001).ravel().tolist()
        lines.append([dy, -dx, dx * y0 - dy * x0])
    meets = np.cross(np.roll(lines, 1, axis=0), lines)
    return meets[:, :2] / meets[:, 2:]
