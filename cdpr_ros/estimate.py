"""The result for one frame."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.geometry.anchors.alignment import Anchored, AnchorFit
from cdpr_ros.geometry.cloud import organised_cloud
from cdpr_ros.geometry.confidence import confidence_from_error, confidence_without_anchor, edge_error_m
from cdpr_ros.geometry.surfaces import depth_edges, smooth_normals
from cdpr_ros.gpu import to_numpy
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes
from cdpr_ros.prediction import Prediction
from cdpr_ros.settings import Settings


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """Rectified NumPy maps of one size, in the optical frame: x right, y down, z forward.

    Each map is built when it is first read, and is None where the input or the anchor cannot give it.
    """

    camera: Camera | None  # of the maps; None without a calibration
    timings_ms: dict[str, float]
    passed_over: list[str]  # why each anchor before the one in use was refused
    _image: PolarImage
    _prediction: Prediction
    _generated_normals: Tensor | None  # of a normals_model
    _anchored: Anchored | None
    _refusal: str  # why the anchor or the calibration allows no cloud
    _settings: Settings

    @property
    def sensor(self) -> str:
        """How the mosaic was read; empty for a picture that was already processed."""
        return self._image.sensor

    @cached_property
    def reason(self) -> str:
        """Why there is no cloud; empty if there is one."""
        if self._refusal or self._wanted.any():
            return self._refusal
        return "no point passes min_confidence and max_range_m; check the exposure"

    def shortfall(self, *causes: str) -> str:
        """What is missing and why, where there is a `reason`. `causes` are those that only the caller knows."""
        lacking = "no cloud" if self._anchored else "no depth or cloud"
        return f"{lacking}: {'; '.join([*causes, self.reason])}"

    @property
    def anchor(self) -> AnchorFit | None:
        return self._anchored.fit if self._anchored else None

    @cached_property
    def depth(self) -> np.ndarray | None:
        """(H, W) metres along z, NaN where unknown."""
        return _array(self._anchored.depth_m) if self._anchored else None

    @cached_property
    def relative_depth(self) -> np.ndarray:
        """(H, W) from 0 to 1, larger is farther. Not metres."""
        return _array(self._prediction.relative_depth)

    @cached_property
    def normals(self) -> np.ndarray:
        """(H, W, 3), unit length, facing the camera."""
        return _array(self._normals)

    @cached_property
    def confidence(self) -> np.ndarray:
        """(H, W), the probability that the depth is within 10 mm."""
        return _array(self._confidence)

    @cached_property
    def transparency(self) -> np.ndarray:
        """(H, W), the probability that the surface is glass."""
        return _array(self._prediction.transparency)

    @cached_property
    def gate(self) -> np.ndarray | None:
        """(H, W), the weight that the model gave to polarization."""
        return None if self._prediction.gate is None else _array(self._prediction.gate)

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
        if self.reason or not (self._anchored and self.camera):
            return None
        depth_m, stride = self._anchored.depth_m, self._settings.cloud_stride
        depth_m = depth_m.where(self._wanted & ~self._edges, torch.nan)
        return organised_cloud(depth_m, self._normals, self._rgb8, self._confidence, self.camera)[::stride, ::stride]

    @cached_property
    def _wanted(self) -> Tensor:
        assert self._anchored
        in_range = self._anchored.depth_m <= self._settings.max_range_m
        return in_range & (self._confidence >= self._settings.min_confidence)

    @cached_property
    def _edges(self) -> Tensor:
        assert self._anchored
        assert self.camera
        return depth_edges(self._anchored.depth_m, self.camera)

    @cached_property
    def _normals(self) -> Tensor:
        """From the published depth where that is a reading or the diffusion model's; else the model's own."""
        anchored, predicted = self._anchored, self._prediction
        if self._generated_normals is not None:
            return self._generated_normals
        if not (anchored and self.camera) or (anchored.measured is None and not predicted.shift_is_guess):
            return predicted.normals
        normals, valid = smooth_normals(anchored.depth_m, self._edges, self.camera.rays(anchored.depth_m.device))
        if anchored.measured is not None and not predicted.shift_is_guess:
            valid = valid & anchored.measured
        return normals.where(valid, predicted.normals)

    @cached_property
    def _confidence(self) -> Tensor:
        if not self._anchored:
            return confidence_without_anchor(self._prediction.uncertainty)
        depth_m, error_m = self._anchored.depth_m, self._anchored.expected_error_m
        if self.camera:
            error_m = error_m + edge_error_m(depth_m, self._edges)
        return confidence_from_error(error_m).masked_fill(depth_m.isnan(), 0)

    @cached_property
    def _rgb8(self) -> Tensor:
        return _bytes(self._image.rgb)


def _bytes(rgb: Tensor) -> Tensor:
    return (rgb * 255 + 0.5).to(torch.uint8)


def _array(maps: Tensor) -> np.ndarray:
    array = to_numpy(maps.permute(1, 2, 0) if maps.ndim == 3 else maps)
    array.flags.writeable = False  # on a CPU it shares its memory with what later maps are built from
    return array
