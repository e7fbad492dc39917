"""Stage 4: the products that users read, as NumPy arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.settings import Settings
from cdpr_ros.geometry.anchors.alignment import AnchorFit
from cdpr_ros.geometry.cloud import organised_cloud
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.pipeline.anchors import NO_CALIBRATION, describe_missing_anchor
from cdpr_ros.pipeline.metric_view import MetricView
from cdpr_ros.pipeline.observation import Observation
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes

MAPS = ("relative_depth", "depth", "normals", "confidence", "transparency", "gate", "aolp", "dolp")


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """Rectified NumPy maps of one size, in the optical frame: x right, y down, z forward.

    Each map is built when it is first read. It is None if the input or the anchor cannot give it.

    Example:
        estimate = estimator.estimate(frame)
        if estimate.points is None:
            print(estimate.reason)
        else:
            glass_points = estimate.points[estimate.transparency > 0.5]
    """

    observation: Observation
    prediction: Prediction
    view: MetricView
    settings: Settings
    timings_ms: dict[str, float]

    @property
    def camera(self) -> Camera | None:
        """The intrinsics of the maps; None without a calibration."""
        return self.observation.camera if self.observation.frame.camera else None

    @property
    def sensor(self) -> str:
        """How the mosaic was read; empty for a picture that was already processed."""
        return self._image.sensor

    @property
    def anchor(self) -> AnchorFit | None:
        return self.view.fit

    @property
    def table_plane(self) -> np.ndarray | None:
        """a, b, c, d with a unit normal that points up: the anchor's plane, or the table in its depth image."""
        return self.view.table_plane

    @property
    def warnings(self) -> list[str]:
        """What was wrong with the frame and its anchors, whether or not there is a cloud."""
        return self.observation.warnings + self.observation.refusals

    @cached_property
    def reason(self) -> str:
        """Why there is no cloud; empty if there is one."""
        if self.view.depth_m is None:
            causes = [] if self.observation.refusals else [describe_missing_anchor(self.settings)]
        elif not self.camera:
            causes = [NO_CALIBRATION]
        elif not self._passes_filters.any():
            causes = ["no point passes min_confidence and max_range_m; check the exposure"]
        else:
            return ""
        return "; ".join(self.warnings + causes)

    @property
    def problems(self) -> list[str]:
        """What a log should say about this frame: the warnings, or one line on what is missing and why."""
        missing = "no depth or cloud" if self.view.depth_m is None else "no cloud"
        return [f"{missing}: {self.reason}"] if self.reason else self.warnings

    @cached_property
    def depth(self) -> np.ndarray | None:
        """(H, W) metres along z, NaN where unknown."""
        return None if self.view.depth_m is None else _array(self.view.depth_m)

    @cached_property
    def relative_depth(self) -> np.ndarray:
        """(H, W) from 0 to 1, larger is farther. Not metres."""
        return _array(self.prediction.relative_depth)

    @cached_property
    def normals(self) -> np.ndarray:
        """(H, W, 3), unit length, facing the camera."""
        return _array(self.view.normals)

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W), the probability that the depth is within 10 mm."""
        return _array(self.view.confidence)

    @cached_property
    def transparency(self) -> np.ndarray:
        """(H, W), the probability that the surface is glass."""
        return _array(self.prediction.transparency)

    @cached_property
    def instances(self) -> np.ndarray | None:
        """(H, W) uint16, the id of the transparent object that each pixel shows, or 0."""
        return None if self.view.instances is None else _array(torch.from_numpy(self.view.instances))

    @property
    def objects(self) -> list[TransparentObject] | None:
        """Each transparent object's shape. The list is empty if there is none, and None if there is no cloud."""
        return None if self.reason else self.view.objects

    @cached_property
    def gate(self) -> np.ndarray | None:
        """(H, W), the weight that the model gave to polarization."""
        return None if self.prediction.gate is None else _array(self.prediction.gate)

    @cached_property
    def image(self) -> np.ndarray:
        """(H, W, 3) uint8, display-ready RGB."""
        return _array(self._rgb8)

    @cached_property
    def transmission(self) -> np.ndarray | None:
        """As `image`, without the reflection of a pane. Only with the setting dereflect."""
        return None if self._image.transmission is None else _array(_bytes(self._image.transmission))

    @cached_property
    def stokes(self) -> np.ndarray | None:
        """(H, W, 3) linear S0, S1 and S2; S0 is 1 at full scale."""
        return None if self._image.stokes is None else _array(self._image.stokes)

    @cached_property
    def aolp(self) -> np.ndarray | None:
        """(H, W) radians in [0, pi), counter-clockwise as displayed."""
        return None if self._image.stokes is None else _array(aolp_from_stokes(self._image.stokes))

    @cached_property
    def dolp(self) -> np.ndarray | None:
        """(H, W) from 0 to 1."""
        return None if self._image.stokes is None else _array(dolp_from_stokes(self._image.stokes))

    @cached_property
    def exposure(self) -> np.ndarray | None:
        """(H, W) uint8: 0 where too dark for polarization, 255 where saturated, else 128."""
        mask = self._image.exposure()
        return None if mask is None else _array(mask)

    @cached_property
    def points(self) -> np.ndarray | None:
        """Organised `geometry.cloud.POINT` records; x, y and z are NaN on depth edges and at low confidence."""
        view, stride = self.view, self.settings.cloud_stride
        if self.reason or view.depth_m is None or view.edges is None:
            return None
        depth_m = view.depth_m.where(self._passes_filters & ~view.edges, torch.nan)
        cloud = organised_cloud(depth_m, view.normals, self._rgb8, view.confidence, self.observation.camera)
        return cloud[::stride, ::stride]

    @property
    def _image(self) -> PolarImage:
        return self.observation.image

    @cached_property
    def _passes_filters(self) -> Tensor:
        assert self.view.depth_m is not None
        return (self.view.depth_m <= self.settings.max_range_m) & (self.view.confidence >= self.settings.min_confidence)

    @cached_property
    def _rgb8(self) -> Tensor:
        return _bytes(self._image.rgb)


def _bytes(rgb: Tensor) -> Tensor:
    return (rgb * 255 + 0.5).to(torch.uint8)


def _array(maps: Tensor) -> np.ndarray:
    array = to_numpy(maps.permute(1, 2, 0) if maps.ndim == 3 else maps)
    array.flags.writeable = False  # on a CPU it shares its memory with what later maps are built from
    return array
