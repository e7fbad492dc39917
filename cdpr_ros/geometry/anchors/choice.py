"""Picks the anchor for a frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.anchors.alignment import Anchored
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.distance import anchor_to_distance
from cdpr_ros.geometry.anchors.marker import find_marker_plane
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.registration import register
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction
from cdpr_ros.settings import Settings

NO_CALIBRATION = "the camera's calibration is missing (camera_info, or a calibration file)"


@dataclass(frozen=True)
class Evidence:
    """All that an anchor may look at."""

    frame: Frame
    image: PolarImage  # rectified, at any size
    prediction: Prediction
    camera: Camera  # of the prediction; a guess if the frame has none
    settings: Settings

    @property
    def calibrated_camera(self) -> Camera:
        if not self.frame.camera:
            raise AnchorError(NO_CALIBRATION)
        return self.camera


def _by_depth(seen: Evidence) -> Anchored | None:
    if not (reading := seen.frame.depth):
        return None
    camera = seen.calibrated_camera if reading.camera or reading.pose is not None else seen.camera
    sensor_m = register(reading, seen.frame.camera or camera, camera, seen.image.rgb.device)
    return anchor_to_depth(seen.prediction, sensor_m, camera)


def _by_plane(seen: Evidence) -> Anchored | None:
    plane = seen.settings.table_plane or seen.frame.table_plane
    return anchor_to_plane(seen.prediction, plane, seen.calibrated_camera) if plane else None


def _by_marker(seen: Evidence) -> Anchored | None:
    settings = seen.settings
    if not settings.marker_size_m:
        return None
    light = to_linear(seen.image.rgb).mean(0).cpu().numpy()
    camera = seen.calibrated_camera.resized(*seen.image.size)
    plane = find_marker_plane(light, camera, settings.marker_family, settings.marker_id, settings.marker_size_m)
    return anchor_to_plane(seen.prediction, plane, seen.camera, kind="marker")


def _by_distance(seen: Evidence) -> Anchored | None:
    distance_m = seen.settings.table_distance_m
    return anchor_to_distance(seen.prediction, distance_m, seen.calibrated_camera) if distance_m else None


# In order of preference. Each gives None if the user did not provide it.
_ANCHORS: dict[str, tuple[Callable[[Evidence], Anchored | None], str]] = {
    "depth": (_by_depth, "a depth camera (depth_topic, or sensor_depth.png)"),
    "plane": (_by_plane, "the table's plane (table_plane, or table_plane.txt)"),
    "marker": (_by_marker, "a marker on the table (marker_size_m)"),
    "distance": (_by_distance, "the distance to the table (table_distance_m)"),
}


def anchor(seen: Evidence) -> Anchored:
    """The result of the first allowed anchor that was provided and that fits."""
    if seen.settings.anchor == "none":
        raise AnchorError("anchor is set to none")
    allowed = {kind: entry for kind, entry in _ANCHORS.items() if seen.settings.anchor in ("auto", kind)}
    refusals = []
    for kind, (fit, _) in allowed.items():
        try:
            if anchored := fit(seen):
                return anchored
        except AnchorError as error:
            refusals.append(f"the {kind} anchor was refused: {error}")
    wanted = " or ".join(how for _, how in allowed.values())
    raise AnchorError("; ".join(refusals) or f"there is no anchor. To get metres, give {wanted}")
