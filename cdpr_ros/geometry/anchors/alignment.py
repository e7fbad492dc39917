"""What all anchors share: fitting the model's depth to reference depths that are partly wrong."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError
from cdpr_ros.geometry.interpolation import fill_smoothly
from cdpr_ros.geometry.robust import densest, fit_scale_and_shift, fit_trend, quadratic_terms, subsample
from cdpr_ros.geometry.surfaces import dilate
from cdpr_ros.prediction import Prediction

_PLAUSIBLE_DEPTH_M = (0.05, 5.0)
_MIN_COVERAGE = 0.03  # of the image
_MIN_INLIER_SHARE = 0.3
_SEARCH_RADIUS = 0.05  # of the depth
_MAX_BEND = 0.45  # range of the log ratio between anchor and model


@dataclass(frozen=True)
class AnchorFit:
    kind: str
    residual_m: float  # median distance from the scaled model to the anchor's inliers
    inlier_share: float  # of the anchor's usable pixels


@dataclass(frozen=True)
class Anchored:
    depth_m: Tensor  # (H, W)
    expected_error_m: Tensor  # (H, W)
    fit: AnchorFit
    measured: Tensor | None = None  # (H, W), true where the depth is a depth camera's own reading


def clear_of_glass(prediction: Prediction) -> Tensor:
    """With a margin, since a wrong reference does more harm than a missing one."""
    return dilate(prediction.transparency, max(prediction.transparency.shape) // 200) < 0.3


def centrality(rays: Tensor, camera: Camera) -> Tensor:
    """A weight for (3, ...) rays. The floor is parallel to the table too, but the camera aims at the table."""
    return torch.exp(-rays[:2].square().sum(0) * (camera.fx / camera.width / 0.35) ** 2)


def align(kind: str, prediction: Prediction, reference_m: Tensor, usable: Tensor, camera: Camera) -> Anchored:
    """Scale the prediction to `reference_m`, then bend it gently onto the usable pixels that agree."""
    coverage = float(usable.float().mean())
    if coverage < _MIN_COVERAGE:
        raise AnchorError(f"it gives a depth for only {coverage:.0%} of the image outside glass")
    rays = camera.rays(reference_m.device)
    relative, reference, sampled_rays = subsample(usable, prediction.relative_depth, reference_m, rays)
    if not _PLAUSIBLE_DEPTH_M[0] <= reference.median() <= _PLAUSIBLE_DEPTH_M[1]:
        raise AnchorError(f"it puts the scene {reference.median():.3g} m away, outside 0.05 to 5 m; check its unit")

    shift = _shift(prediction, relative, reference)
    log_ratio = (reference / (relative + shift)).log()
    start = densest(log_ratio, centrality(sampled_rays, camera), _SEARCH_RADIUS)
    trend, radius = fit_trend(log_ratio, sampled_rays, start, _SEARCH_RADIUS)

    unscaled = prediction.relative_depth + shift
    log_ratio = (reference_m / unscaled).log().where(usable, 0)
    misfit = (log_ratio - torch.tensordot(trend.to(rays.device), quadratic_terms(rays), 1)).abs()
    inliers = usable & (misfit <= radius)
    share = float(inliers.float().mean()) / coverage
    if share < _MIN_INLIER_SHARE:
        raise AnchorError(f"only {share:.0%} of it agrees with what the camera sees")

    depth_m = unscaled * fill_smoothly(log_ratio, inliers * (1 - (misfit / radius).square()).square()).exp()
    agreeing, misfit_m, distance_m = subsample(inliers, log_ratio, misfit * depth_m, depth_m)
    if agreeing.quantile(0.9) - agreeing.quantile(0.1) > _MAX_BEND:
        raise AnchorError("it slopes another way than the scene does; check its frame and orientation")
    expected_error_m = ((prediction.uncertainty * depth_m).square() + float(misfit_m.median()) ** 2).sqrt()
    # Reported before the bending, so that a plane or pose that is a few degrees off shows in it.
    residual_m = float(((agreeing - agreeing.median()).abs() * distance_m).median())
    return Anchored(depth_m, expected_error_m, AnchorFit(kind, residual_m, share))


def _shift(prediction: Prediction, relative: Tensor, reference: Tensor) -> float:
    if prediction.shift is not None and not prediction.shift_is_guess:
        return prediction.shift
    try:
        scale, offset = fit_scale_and_shift(relative, reference, float(prediction.relative_depth.min()))
    except AnchorError:
        if prediction.shift is None:
            raise
        return prediction.shift
    return offset / scale
