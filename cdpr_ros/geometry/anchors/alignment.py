"""What all anchors share: fitting the model's depth to reference depths that are partly wrong."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.geometry.robust import (
    SAMPLES,
    evaluate_quadratic,
    fit_quadratic,
    fit_scale_and_shift,
    subsample,
    weighted_mode,
)
from cdpr_ros.geometry.surfaces import dilate

_PLAUSIBLE_DEPTH_M = (0.05, 5.0)
MIN_COVERAGE = 0.03  # of the image
_MIN_INLIER_SHARE, _MIN_FOREGROUND_SHARE = 0.3, 0.1
_SEARCH_RADIUS = 0.05  # of the depth
_NEAR_GLASS = 0.1  # of its depth
_LEAST_WEIGHT = 0.1  # so that a few pixels beside something that only looks like glass cannot outvote the rest
_MAX_BEND = 0.45  # range of the log ratio between anchor and model


class ModelMismatchError(AnchorError):
    """The anchor and the model disagree. Either one may be wrong."""


@dataclass(frozen=True)
class AnchorFit:
    kind: str
    residual_m: float  # median distance from the scaled model to the anchor's inliers
    inlier_share: float  # of the anchor's usable pixels


@dataclass(frozen=True)
class AnchoredDepth:
    depth_m: Tensor  # (H, W)
    expected_error_m: Tensor  # (H, W)
    fit: AnchorFit
    measured: Tensor | None = None  # (H, W), true where the depth is a depth camera's own reading
    reliability: float = 1.0  # the probability that the anchor itself is right
    table_plane: np.ndarray | None = None  # the one that it was fitted to
    unseen_error_m: Tensor | None = None  # (H, W), from a fault of the anchor that no check would notice

    @cached_property
    def anchor_error_m(self) -> float:
        """The error that even the best part of the view has, such as from motion."""
        return float(np.quantile(to_numpy(self.expected_error_m[::16, ::16]), 0.25))


@cuda_graphed
def clear_of_glass(transparency: Tensor) -> Tensor:
    """With a margin, since a wrong reference does more harm than a missing one."""
    return ~dilate(transparency > 0.3, max(transparency.shape) // 200)


def centrality(rays: np.ndarray, camera: Camera) -> np.ndarray:
    """A weight for (3, N) rays. The floor is parallel to the table too, but the camera aims at the table."""
    return np.exp(-np.square(rays[:2]).sum(0) * (camera.fx / camera.width / 0.35) ** 2)


def align(kind: str, prediction: Prediction, reference_m: Tensor, usable: Tensor, camera: Camera) -> AnchoredDepth:
    """Scale the prediction to `reference_m`, then bend it gently onto the usable pixels that agree."""
    all_rays = camera.rays(reference_m.device)
    relative, reference, rays = subsample(usable, prediction.relative_depth, reference_m, all_rays)
    if (coverage := len(reference) / SAMPLES) < MIN_COVERAGE:
        raise AnchorError(f"it gives a depth for only {coverage:.0%} of the image outside glass")
    hint = " (depth_unit_m)" if kind == "depth" else ""
    if not _PLAUSIBLE_DEPTH_M[0] <= (distance_m := np.median(reference)) <= _PLAUSIBLE_DEPTH_M[1]:
        raise AnchorError(f"it puts the scene {distance_m:.3g} m away, outside 0.05 to 5 m; check its unit{hint}")

    shift = _shift(prediction, relative, reference)
    log_ratio = np.log(reference) - np.log((relative + shift).clip(1e-9))
    closeness = _closeness_to_glass(prediction, relative, shift) if kind == "depth" else np.ones_like(relative)
    start = weighted_mode(log_ratio, closeness * centrality(rays, camera), _SEARCH_RADIUS)
    trend, radius = fit_quadratic(log_ratio, rays, start, _SEARCH_RADIUS)
    misfit = np.abs(log_ratio - evaluate_quadratic(trend, rays))
    inliers = misfit <= radius
    share = float(inliers.mean())
    suits_foreground = share > _MIN_FOREGROUND_SHARE and np.average(inliers, weights=closeness) > _MIN_INLIER_SHARE
    if share < _MIN_INLIER_SHARE and not suits_foreground:
        advice = "" if kind == "depth" else "; keep more of the bare table in view, or use a depth camera as the anchor"
        raise ModelMismatchError(f"only {share:.0%} of it agrees with what the camera sees{advice}")
    low, middle, high = np.quantile(log_ratio[inliers], [0.1, 0.5, 0.9])
    if high - low > _MAX_BEND:
        raise ModelMismatchError("it slopes another way than the scene does; check its frame and orientation")

    # Reported before the bending, so that a plane or pose that is a few degrees off shows in it.
    residual_m = float(np.median((np.abs(log_ratio - middle) * reference)[inliers]))
    fit = reference_m.new_tensor([shift, radius, np.median((misfit * reference)[inliers]), *trend])
    maps = _bent(prediction.relative_depth, prediction.uncertainty, reference_m, usable, all_rays, fit)
    return AnchoredDepth(*maps, AnchorFit(kind, residual_m, share))


def _closeness_to_glass(prediction: Prediction, relative: np.ndarray, shift: float) -> np.ndarray:
    """A weight. A model misjudges a far wall's distance, so a scale that suits the wall would put the glass far off."""
    [glass] = subsample(prediction.transparency > 0.5, prediction.relative_depth)
    if not glass.size:
        return np.ones_like(relative)
    gaps = (relative - np.median(glass)) / (np.median(glass) + shift + 1e-6)
    return _LEAST_WEIGHT + (1 + np.square(gaps / _NEAR_GLASS)) ** -2


@cuda_graphed
def _bent(
    relative: Tensor, uncertainty: Tensor, reference_m: Tensor, usable: Tensor, rays: Tensor, fit: Tensor
) -> tuple[Tensor, Tensor]:
    """Depth, and its expected error."""
    shift, radius, misfit_m, *trend = fit
    unscaled = relative + shift
    log_ratio = torch.where(usable, reference_m / unscaled, 1).clamp(1e-9, 1e9).log()
    agreement = (1 - ((log_ratio - evaluate_quadratic(trend, rays)) / radius).square()).clamp(min=0).square()
    depth_m = unscaled * push_pull_fill(log_ratio, usable * agreement).exp()
    return depth_m, ((uncertainty * depth_m).square() + misfit_m.square()).sqrt()


def _shift(prediction: Prediction, relative: np.ndarray, reference: np.ndarray) -> float:
    if prediction.ambiguity is Ambiguity.SCALE:
        return 0.0
    try:
        scale, offset = fit_scale_and_shift(relative, reference, float(prediction.relative_depth.min()))
    except AnchorError:
        if prediction.shift_guess is None:
            raise
        return prediction.shift_guess
    return offset / scale
