"""Metres from a depth camera, whose readings are kept wherever there is no glass."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, align, clear_of_glass
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.geometry.surfaces import dilate

_SENSOR_ERROR_AT_1_M = 0.0025  # of a common stereo camera; it grows with the square of the distance


def anchor_to_depth(prediction: Prediction, sensor_m: Tensor, camera: Camera) -> AnchoredDepth:
    """`sensor_m` (H, W) is in the prediction's view, NaN where there is no reading."""
    trusted = sensor_m.isfinite() & clear_of_glass(prediction.transparency)
    model = align("depth", prediction, sensor_m, trusted, camera)
    depth_m, error_m, kept = _joined(sensor_m, trusted, model.depth_m, model.expected_error_m, prediction.transparency)
    return AnchoredDepth(depth_m, error_m, model.fit, kept)


@cuda_graphed
def _joined(
    sensor_m: Tensor, trusted: Tensor, model_m: Tensor, model_error_m: Tensor, transparency: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Depth, its expected error, and where it is the sensor's."""
    glass = transparency > 0.5
    # A hole in an opaque object should meet that object's own readings, even where the fit ignored them.
    mismatch = (sensor_m / model_m).where(trusted, 1).log()
    filled_m = model_m * push_pull_fill(mismatch, trusted.float()).exp().where(~glass, 1)
    # A depth camera sees through glass, so a reading there is still a bound: the surface is not behind it.
    from_sensor = sensor_m.isfinite() & (~glass | (sensor_m < filled_m))
    depth_m = torch.where(from_sensor, _denoised(sensor_m), filled_m)

    near_glass = dilate(transparency, 2)  # the mask tends to miss a rim
    doubt_m = near_glass * (model_error_m + (depth_m - model_m).abs())
    sensor_error_m = _SENSOR_ERROR_AT_1_M * depth_m.square() + doubt_m
    return depth_m, torch.where(from_sensor, sensor_error_m, model_error_m), from_sensor


def _denoised(sensor_m: Tensor) -> Tensor:
    """Each reading, averaged with the opposite neighbours that it lines up with, within this image's own noise.

    In inverse depth a plane is linear, and a stereo camera's noise is the same everywhere.
    """
    inverse = 1 / sensor_m
    around = functional.pad(inverse, (1, 1, 1, 1), value=torch.nan).unfold(0, 3, 1).unfold(1, 3, 1)
    pairs = ((0, 0), (0, 1), (0, 2), (1, 0))
    bends = torch.stack([around[..., row, column] + around[..., 2 - row, 2 - column] for row, column in pairs])
    bends = (bends - 2 * inverse).nan_to_num(1e3)
    is_noise = bends[1].abs() < 6 * _SENSOR_ERROR_AT_1_M
    noise = (bends[1].abs() * is_noise).sum() / (is_noise.sum() + 1) + 1e-9
    weights = (1 - (bends / (3.5 * noise)).square()).clamp(min=0)
    return 1 / (inverse + (weights * bends).sum(0) / (1 + 2 * weights.sum(0)))
