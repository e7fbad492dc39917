"""Metres from a depth camera, whose readings are kept wherever there is no glass."""

from __future__ import annotations

import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.geometry.anchors.alignment import Anchored, align, clear_of_glass
from cdpr_ros.geometry.interpolation import fill_smoothly
from cdpr_ros.geometry.surfaces import dilate
from cdpr_ros.prediction import Prediction

_SENSOR_ERROR_AT_1_M = 0.0025  # of a common stereo camera; it grows with the square of the distance


def anchor_to_depth(prediction: Prediction, sensor_m: Tensor, camera: Camera) -> Anchored:
    """`sensor_m` (H, W) is in the prediction's view, NaN where there is no reading."""
    measured = sensor_m.isfinite()
    trusted = measured & clear_of_glass(prediction)
    model = align("depth", prediction, sensor_m, trusted, camera)
    glass = prediction.transparency > 0.5

    # A hole in an opaque object should meet that object's own readings, even where the fit ignored them.
    mismatch = (sensor_m / model.depth_m).log().where(trusted, 0)
    filled_m = model.depth_m * fill_smoothly(mismatch, trusted.float()).exp().where(~glass, 1)
    # A depth camera sees through glass, so a reading there is still a bound: the surface is not behind it.
    from_sensor = measured & (~glass | (sensor_m < filled_m))
    depth_m = torch.where(from_sensor, sensor_m, filled_m)

    near_glass = dilate(prediction.transparency, 2)  # the mask tends to miss a rim
    doubt_m = near_glass * (model.expected_error_m + (depth_m - model.depth_m).abs())
    sensor_error_m = _SENSOR_ERROR_AT_1_M * depth_m.square() + doubt_m
    return Anchored(depth_m, torch.where(from_sensor, sensor_error_m, model.expected_error_m), model.fit, from_sensor)
