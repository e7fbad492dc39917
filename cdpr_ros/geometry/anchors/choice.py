"""Picks the anchor for a frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.anchors.alignment import Anchored
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.distance import anchor_to_distance
from cdpr_ros.geometry.anchors.marker import find_marker_plane
from cdpr_ros.geometry.anchors.plane import anchor_to_plane, normalised
from cdpr_ros.geometry.anchors.tilt import dominant_normal
from cdpr_ros.geometry.registration import register
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction
from cdpr_ros.settings import Settings

NO_CALIBRATION = "the camera's calibration is missing (camera_info, or a calibration file)"


@dataclass(frozen=True)
class Evidence:
    """All that an anchor may look at, besides the prediction."""

    frame: Frame
    image: PolarImage  # rectified, at any size
    camera: Camera  # of the prediction; a guess if the frame has none
    settings: Settings

    @property
    def calibrated_camera(self) -> Camera:
        if not self.frame.camera:
            raise AnchorError(NO_CALIBRATION)
        return self.camera


class Reference(NamedTuple):
    """An anchor's measurement, taken before the model runs."""

    fit: Callable[[Prediction], Anchored]
    table_normal: np.ndarray | None = None


def _by_depth(seen: Evidence) -> Reference | None:
    if not (reading := seen.frame.depth):
        return None
    camera = seen.calibrated_camera if reading.camera or reading.pose is not None else seen.camera
    sensor_m = register(reading, seen.frame.camera or camera, camera, seen.image.rgb.device)
    normal = dominant_normal(sensor_m, camera) if seen.frame.camera else None
    return Reference(partial(anchor_to_depth, sensor_m=sensor_m, camera=camera), normal)


def _by_plane(seen: Evidence) -> Reference | None:
    plane = seen.settings.table_plane or seen.frame.table_plane
    return _on_plane(plane, seen.calibrated_camera) if plane else None


def _by_marker(seen: Evidence) -> Reference | None:
    settings = seen.settings
    if not settings.marker_size_m:
        return None
    light = to_linear(seen.image.rgb).mean(0).cpu().numpy()
    camera = seen.calibrated_camera.resized(*seen.image.size)
    wanted = settings.marker_family, settings.marker_id, settings.marker_size_m
    plane, centre = find_marker_plane(light, camera, *wanted)
    column, row, _ = (seen.camera.matrix @ centre / centre[2]).astype(int).tolist()
    return _on_plane(plane, seen.camera, kind="marker", contact=(row, column))


def _on_plane(plane: Sequence[float], camera: Camera, **details: Any) -> Reference:
    return Reference(partial(anchor_to_plane, plane=plane, camera=camera, **details), normalised(plane)[:3])


def _by_distance(seen: Evidence) -> Reference | None:
    if not (distance_m := seen.settings.table_distance_m):
        return None
    return Reference(partial(anchor_to_distance, distance_m=distance_m, camera=seen.calibrated_camera))


# In order of preference. Each gives None if the user did not provide it.
_ANCHORS: dict[str, tuple[Callable[[Evidence], Reference | None], str]] = {
    "depth": (_by_depth, "a depth camera (depth_topic, or sensor_depth.png)"),
    "plane": (_by_plane, "the table's plane (table_plane, or table_plane.txt)"),
    "marker": (_by_marker, "a marker on the table (marker_size_m)"),
    "distance": (_by_distance, "the distance to the table (table_distance_m)"),
}


class Anchors:
    """The allowed anchors that were provided. A later one is measured only if those before it are refused."""

    def __init__(self, seen: Evidence) -> None:
        self._seen = seen
        self._allowed = {kind: entry for kind, entry in _ANCHORS.items() if seen.settings.anchor in ("auto", kind)}
        self.refusals: list[str] = []
        self._untried = list(self._allowed)
        self._next = self._measure_next()

    @property
    def table_normal(self) -> np.ndarray | None:
        return self._next[1].table_normal if self._next else None

    def fit(self, prediction: Prediction) -> Anchored:
        if not self._allowed:
            raise AnchorError("anchor is set to none")
        while self._next:
            kind, reference = self._next
            with self._noting_refusal(kind):
                return reference.fit(prediction)
            self._next = self._measure_next()
        wanted = " or ".join(how for _, how in self._allowed.values())
        raise AnchorError("; ".join(self.refusals) or f"there is no anchor. To get metres, give {wanted}")

    def _measure_next(self) -> tuple[str, Reference] | None:
        while self._untried:
            with self._noting_refusal(kind := self._untried.pop(0)):
                if reference := _ANCHORS[kind][0](self._seen):
                    return kind, reference
        return None

    @contextmanager
    def _noting_refusal(self, kind: str) -> Iterator[None]:
        try:
            yield
        except AnchorError as error:
            self.refusals.append(f"the {kind} anchor was refused: {error}")
