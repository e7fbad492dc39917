"""Metres from a depth camera, whose readings are kept wherever there is no glass."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, AnchorFit, ModelMismatchError, align, clear_of_glass
from cdpr_ros.geometry.anchors.edge_agreement import edge_agreement
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.geometry.surfaces import dilate

_SENSOR_ERROR_AT_1_M = 0.0025  # of a common stereo camera; it grows with the square of the distance
_MISUNDERSTOOD_ERROR = 0.1  # of the depth, for a model that disagrees with most of a good depth image
_FILL_ERROR = 0.5  # of how far the readings around a hole have moved it


def anchor_to_depth(
    prediction: Prediction, sensor_m: Tensor, camera: Camera, grey: Tensor | None = None
) -> AnchoredDepth:
    """`sensor_m` (H, W) is in the prediction's view, and NaN where there is no reading.

    With `grey` (H, W), the picture, the depth image is checked against that too.
    """
    opaque = clear_of_glass(prediction.transparency)
    trusted = (sensor_m > 0) & opaque
    edges = None if grey is None else edge_agreement(to_numpy(sensor_m), to_numpy(grey), to_numpy(~opaque))
    if edges and edges.is_misaligned:
        raise AnchorError(
            f"its edges are {edges.best_shift:.1%} of the image away from the picture's; check the extrinsics "
            "(depth_pose or TF), and that nothing moves between the two cameras' exposures"
        )
    try:
        model = align("depth", prediction, sensor_m, trusted, camera)
    except ModelMismatchError:
        if not (edges and edges.is_confirmed):
            raise
        model = _bent_onto_readings(prediction, sensor_m, trusted)
    depth_m, error_m, kept = _joined(sensor_m, trusted, model.depth_m, model.expected_error_m, prediction.transparency)
    if edges and edges.is_doubtful:
        error_m = error_m + _error_if_shifted(depth_m, round(max(edges.best_shift, 0.02) * max(camera.size)))
    return AnchoredDepth(depth_m, error_m, model.fit, kept)


def _bent_onto_readings(prediction: Prediction, sensor_m: Tensor, trusted: Tensor) -> AnchoredDepth:
    """The picture confirms the depth camera, so it is the model that is wrong. It then only fills the holes."""
    shift = 0 if prediction.ambiguity is Ambiguity.SCALE else prediction.shift_guess or 1
    unscaled = (prediction.relative_depth + shift).clamp(min=1e-3)
    log_ratio = (sensor_m / unscaled).where(trusted, 1).log()
    depth_m = unscaled * push_pull_fill(log_ratio, trusted.float()).exp()
    residual_m = ((log_ratio[trusted] - log_ratio[trusted].median()).abs() * sensor_m[trusted]).median()
    return AnchoredDepth(depth_m, _MISUNDERSTOOD_ERROR * depth_m, AnchorFit("depth", float(residual_m), 0.0))


def _error_if_shifted(depth_m: Tensor, shift_px: int) -> Tensor:
    """Half of the range of depths that a shift of this size could have put at each pixel."""
    return (dilate(depth_m, shift_px) - 1 / dilate(1 / depth_m, shift_px)) / 2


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
    from_sensor = (sensor_m > 0) & (~glass | (sensor_m < filled_m))
    depth_m = torch.where(from_sensor, _denoised(sensor_m), filled_m)

    near_glass = dilate(transparency, 2)  # the mask tends to miss a rim
    doubt_m = near_glass * (model_error_m + (depth_m - model_m).abs())
    sensor_error_m = _SENSOR_ERROR_AT_1_M * depth_m.square() + doubt_m
    filled_error_m = model_error_m.hypot(_FILL_ERROR * (filled_m - model_m))
    return depth_m, torch.where(from_sensor, sensor_error_m, filled_error_m), from_sensor


def _denoised(sensor_m: Tensor) -> Tensor:
    """Each reading, averaged with the opposite neighbours that it lines up with, within this image's own noise.

    In inverse depth a plane is linear, and a stereo camera's noise is the same everywhere.
    """
    inverse = 1 / sensor_m
    around = functional.pad(inverse, (1, 1, 1, 1), value=torch.nan).unfold(0, 3, 1).unfold(1, 3, 1)
    bends = [
        (around[..., row, column] + around[..., 2 - row, 2 - column]).sub_(inverse, alpha=2).nan_to_num_(1e3)
        for row, column in ((0, 0), (0, 1), (0, 2), (1, 0))
    ]
    sample = bends[1][::3, ::3].abs()
    is_noise = sample < 6 * _SENSOR_ERROR_AT_1_M
    noise = (sample * is_noise).sum() / (is_noise.sum() + 1) + 1e-9
    total_bend, total_weight = torch.zeros_like(inverse), torch.ones_like(inverse)
    for bend in bends:
        weight = (bend / (3.5 * noise)).square_().neg_().add_(1).clamp_(min=0)
        total_bend.addcmul_(weight, bend)
        total_weight.add_(weight, alpha=2)
    return 1 / inverse.addcdiv(total_bend, total_weight)
