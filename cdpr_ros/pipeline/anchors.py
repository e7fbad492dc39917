"""The anchors of a frame: measurements that give the model's depth its scale in metres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.settings import Settings
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.anchors.marker import find_marker_plane
from cdpr_ros.geometry.anchors.plane import normalised
from cdpr_ros.geometry.anchors.support_plane import support_plane
from cdpr_ros.geometry.registration import register
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import PolarImage

NO_CALIBRATION = "the camera's calibration is missing (camera_info, or a calibration file)"


@dataclass(frozen=True, eq=False)
class DepthAnchor:
    depth_m: Tensor  # (H, W), registered to the rectified view; NaN where there is no reading
    plane: np.ndarray | None  # the one that the scene seems to stand on
    motion_error_m: float = 0.0
    kind: ClassVar[str] = "depth"


@dataclass(frozen=True, eq=False)
class PlaneAnchor:
    plane: np.ndarray  # a, b, c, d with a unit normal that faces the camera
    kind: str = "plane"
    marker_pixel: tuple[int, int] | None = None  # row and column of the marker that gave the plane


@dataclass(frozen=True)
class DistanceAnchor:
    distance_m: float  # to the table, along the optical axis
    plane: ClassVar[None] = None
    kind: ClassVar[str] = "distance"


Anchor = DepthAnchor | PlaneAnchor | DistanceAnchor


def measure_anchors(
    frame: Frame, image: PolarImage, camera: Camera, settings: Settings
) -> dict[str, Anchor | AnchorError]:
    """Each anchor that is allowed and provided, best first, or else the reason why it cannot be measured.

    `image` is rectified and may have any size. The anchors are for the view of `camera`.
    """
    measured: dict[str, Anchor | AnchorError] = {}
    for kind in _allowed_kinds(settings):
        try:
            if kind in frame.failed_anchors:
                raise AnchorError(frame.failed_anchors[kind])
            if anchor := _MEASUREMENTS[kind](frame, image, camera, settings):
                measured[kind] = anchor
        except AnchorError as error:
            measured[kind] = error
    return measured


def describe_refusal(kind: str, error: AnchorError) -> str:
    return f"the {kind} anchor was refused: {error}"


def describe_missing_anchor(settings: Settings) -> str:
    wanted = " or ".join(_HOW_TO_PROVIDE[kind] for kind in _allowed_kinds(settings))
    return f"there is no anchor. To get metres, give {wanted}" if wanted else "anchor is set to none"


def _allowed_kinds(settings: Settings) -> list[str]:
    return [kind for kind in KINDS if settings.allows_anchor(kind)]


def _measure_depth(frame: Frame, image: PolarImage, camera: Camera, settings: Settings) -> Anchor | None:
    if not (reading := frame.depth):
        return None
    if reading.camera or reading.pose is not None:
        _require_calibration(frame)
    depth_m = register(reading, frame.camera or camera, camera, image.rgb.device)
    return DepthAnchor(depth_m, support_plane(depth_m, camera) if frame.camera else None, reading.motion_error_m)


def _measure_plane(frame: Frame, image: PolarImage, camera: Camera, settings: Settings) -> Anchor | None:
    if not (plane := settings.table_plane or frame.table_plane):
        return None
    _require_calibration(frame)
    return PlaneAnchor(normalised(plane))


def _measure_marker(frame: Frame, image: PolarImage, camera: Camera, settings: Settings) -> Anchor | None:
    if not settings.marker_size_m:
        return None
    _require_calibration(frame)
    grey = to_linear(image.rgb).mean(0).cpu().numpy()
    plane, centre = find_marker_plane(
        grey, camera.resized(*image.size), settings.marker_family, settings.marker_id, settings.marker_size_m
    )
    column, row, _ = (camera.matrix @ centre / centre[2]).astype(int).tolist()
    return PlaneAnchor(normalised(plane), "marker", (row, column))


def _measure_distance(frame: Frame, image: PolarImage, camera: Camera, settings: Settings) -> Anchor | None:
    if not settings.table_distance_m:
        return None
    _require_calibration(frame)
    return DistanceAnchor(settings.table_distance_m)


def _require_calibration(frame: Frame) -> None:
    if not frame.camera:
        raise AnchorError(NO_CALIBRATION)


_MEASUREMENTS = {
    "depth": _measure_depth,
    "plane": _measure_plane,
    "marker": _measure_marker,
    "distance": _measure_distance,
}
KINDS = tuple(_MEASUREMENTS)  # best first
_HOW_TO_PROVIDE = {
    "depth": "a depth camera (depth_topic, or sensor_depth.png)",
    "plane": "the table's plane (table_plane, table_frame or table_plane.txt)",
    "marker": "a marker on the table (marker_size_m)",
    "distance": "the distance to the table (table_distance_m)",
}
