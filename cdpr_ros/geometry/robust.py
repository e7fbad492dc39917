"""Fits that ignore outliers. They are deterministic, so that a still scene gives a still result."""

from __future__ import annotations

import torch
from torch import Tensor

from cdpr_ros.errors import AnchorError

_SAMPLES = 3000
_HYPOTHESES = 128
_MIN_SPAN = 0.08  # of the depth, between the 10% and 90% quantiles
_TIGHTEST = 0.01


def subsample(mask: Tensor, *maps: Tensor) -> list[Tensor]:
    """Evenly spaced values (..., N) of each (..., H, W) map where `mask` is set, on the CPU."""
    index = mask.flatten().nonzero()[:, 0]
    index = index[:: len(index) // _SAMPLES + 1]
    return [values.flatten(-2)[..., index].cpu() for values in maps]


def tolerance(errors: Tensor) -> float:
    """Three robust deviations of relative errors."""
    return max(_TIGHTEST, 4.5 * float(errors.abs().median()))


def densest(values: Tensor, weights: Tensor, radius: float) -> float:
    """The value with the most weight near it."""
    candidates = values[:: len(values) // _HYPOTHESES + 1, None]
    closeness = (1 - ((values - candidates) / radius).square()).clamp(min=0)
    return float(candidates[(closeness @ weights).argmax()])


def fit_scale_and_shift(relative: Tensor, depth: Tensor, lowest: float) -> tuple[float, float]:
    """(a, b) such that `a * relative + b` is `depth` for most of the (N,) pairs, and positive down to `lowest`."""
    if len(depth) < 2 or depth.quantile(0.9) - depth.quantile(0.1) < _MIN_SPAN * depth.median():
        raise AnchorError("its points span too little depth to fix both scale and shift; tilt the camera")
    first, second = torch.randint(len(depth), (2, _HYPOTHESES, 1), generator=torch.Generator().manual_seed(0))
    slopes = (depth[first] - depth[second]) / (relative[first] - relative[second])
    errors = ((slopes * (relative - relative[first]) + depth[first]) / depth - 1).nan_to_num(nan=torch.inf)
    error = errors[errors.abs().median(1).values.argmin()]
    design = torch.stack([relative, torch.ones_like(relative)], 1) / depth[:, None]
    for _ in range(3):
        fit = _least_squares(design, torch.ones_like(depth), error.abs() <= tolerance(error), ridge=1e-9)
        error = design @ fit - 1
    if not (fit[0] > 0 and error.abs().median() < 0.6 * (depth.median() / depth - 1).abs().median()):
        raise AnchorError("it does not rise and fall with the model's depth")
    if fit[1] + fit[0] * lowest <= 0:
        raise AnchorError("fitted to it, the nearest objects would lie behind the camera")
    return float(fit[0]), float(fit[1])


def quadratic_terms(rays: Tensor) -> Tensor:
    """(6, ...) polynomial terms of (3, ...) rays."""
    x, y, one = rays
    return torch.stack([one, x, y, x * x, x * y, y * y])


def fit_trend(values: Tensor, rays: Tensor, start: float, start_radius: float) -> tuple[Tensor, float]:
    """A quadratic over the image through the (N,) values that begin near `start`, and its tolerance."""
    design = quadratic_terms(rays).T
    error, radius = values - start, start_radius
    for _ in range(8):
        inliers = error.abs() <= radius
        fit = _least_squares(design, values - start, inliers, ridge=1e-5 * len(values))
        error = values - start - design @ fit
        radius = min(tolerance(error[inliers]), start_radius)
    fit[0] += start
    return fit, radius


def _least_squares(design: Tensor, target: Tensor, rows: Tensor, ridge: float) -> Tensor:
    design, target = design[rows].double(), target[rows].double()
    fit = torch.linalg.solve(design.T @ design + ridge * torch.eye(design.shape[1]), design.T @ target)
    return fit.float()
