"""Picks the anchor for a frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError
from cdpr_ros.frame import DepthReading, Frame
from cdpr_ros.geometry.anchors.alignment import Anchored
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.registration import register
from cdpr_ros.prediction import Prediction
from cdpr_ros.settings import Settings

NO_CALIBRATION = "the camera's calibration is missing (camera_info, or a calibration file)"

_HOW_TO_GIVE = {
    "depth": "a depth camera's image (the anchor/depth topic, or sensor_depth.png)",
    "plane": "the table's plane (the table_plane setting, or table_plane.txt)",
}


def anchor(prediction: Prediction, frame: Frame, camera: Camera, settings: Settings) -> Anchored:
    """The first allowed anchor that the frame has and that fits. `camera` is the prediction's."""
    if settings.anchor == "none":
        raise AnchorError("anchor is set to none")
    allowed = list(_HOW_TO_GIVE) if settings.anchor == "auto" else [settings.anchor]
    refusals = []
    for kind, fit in _available(prediction, frame, camera, settings):
        if kind in allowed:
            try:
                return fit()
            except AnchorError as error:
                refusals.append(f"the {kind} anchor was refused: {error}")
    wanted = " or ".join(_HOW_TO_GIVE[kind] for kind in allowed)
    raise AnchorError("; ".join(refusals) or f"there is no anchor. To get metres, give {wanted}")


def _available(
    prediction: Prediction, frame: Frame, camera: Camera, settings: Settings
) -> Iterator[tuple[str, Callable[[], Anchored]]]:
    def to_depth(reading: DepthReading) -> Anchored:
        if not frame.camera and (reading.camera or reading.pose is not None):
            raise AnchorError(NO_CALIBRATION)
        sensor_m = register(reading, frame.camera or camera, camera, prediction.relative_depth.device)
        return anchor_to_depth(prediction, sensor_m, camera)

    def to_plane(plane: tuple[float, ...]) -> Anchored:
        if not frame.camera:
            raise AnchorError(NO_CALIBRATION)
        return anchor_to_plane(prediction, plane, camera)

    if frame.depth:
        yield "depth", partial(to_depth, frame.depth)
    if plane := settings.table_plane or frame.table_plane:
        yield "plane", partial(to_plane, plane)
