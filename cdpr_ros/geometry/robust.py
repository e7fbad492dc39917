"""Robust fits. They are deterministic, so that a static scene gives a constant result."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.errors import AnchorError

SAMPLES = 3000
_HYPOTHESES = 128
_MIN_SPAN = 0.08  # relative to the depth, between the 10% and 90% quantiles
_MIN_TOLERANCE = 0.01


def subsample(mask: Tensor, *maps: Tensor) -> list[np.ndarray]:
    """The values (..., N) of each (..., H, W) map at those of SAMPLES scattered pixels where `mask` is set."""
    index = _scattered_pixels(mask.numel(), mask.device)
    rows = to_numpy(torch.cat([values.reshape(-1, mask.numel()).index_select(1, index) for values in (mask, *maps)]))
    parts = np.split(rows[1:, rows[0] > 0], np.cumsum([values.numel() // mask.numel() for values in maps[:-1]]))
    return [part if values.ndim == 3 else part[0] for part, values in zip(parts, maps, strict=True)]


@lru_cache(maxsize=8)
def _scattered_pixels(count: int, device: torch.device) -> Tensor:
    """Stratified sampling. A regular grid could alias with a regular pattern of holes in a sensor's depth."""
    places = (np.arange(SAMPLES) + np.random.default_rng(0).random(SAMPLES)) * (count / SAMPLES)
    return torch.from_numpy(places.astype(np.int64)).to(device)


def tolerance(errors: np.ndarray) -> float:
    """The inlier threshold for relative errors: three standard deviations, estimated from the median."""
    return max(_MIN_TOLERANCE, 4.5 * float(np.median(np.abs(errors)))) if len(errors) else _MIN_TOLERANCE


def weighted_mode(values: np.ndarray, weights: np.ndarray, radius: float) -> float:
    """The mode of a weighted kernel density estimate: the value with the most weight within `radius`."""
    low, step = float(values.min()), radius / 8
    counts = np.bincount(((values - low) / step).astype(int), weights)
    return low + step * (int(np.convolve(counts, 1 - np.linspace(-1, 1, 17) ** 2)[8:-8].argmax()) + 0.5)


def fit_scale_and_shift(relative: np.ndarray, depth: np.ndarray, lowest: float) -> tuple[float, float]:
    """(a, b) such that `a * relative + b` is `depth` for most of the (N,) pairs, and positive down to `lowest`.

    RANSAC-style: the two-point hypothesis with the least median error is refined by least squares on its inliers.
    """
    if len(depth) < 2 or np.ptp(np.quantile(depth, [0.1, 0.9])) < _MIN_SPAN * np.median(depth):
        raise AnchorError("its points span too little depth to fix both scale and shift; tilt the camera")
    design = np.column_stack([relative, np.ones_like(relative)]) / depth[:, None]
    first, second = np.random.default_rng(0).integers(len(depth), size=(2, _HYPOTHESES))
    slopes = (depth[first] - depth[second]) / (relative[first] - relative[second] + 1e-12)
    lines = np.column_stack([slopes, depth[first] - slopes * relative[first]])
    fit = lines[np.median(np.abs(lines @ design[:: len(depth) // 300 + 1].T - 1), axis=1).argmin()]
    for _ in range(3):
        error = design @ fit - 1
        fit = least_squares(design, np.ones_like(depth), np.abs(error) <= tolerance(error), ridge=1e-9)
    if not (fit[0] > 0 and np.median(np.abs(design @ fit - 1)) < 0.6 * np.median(np.abs(np.median(depth) / depth - 1))):
        raise AnchorError("it does not correlate with the model's depth")
    if fit[1] + fit[0] * lowest <= 0:
        raise AnchorError("fitted to it, the nearest objects would lie behind the camera")
    return float(fit[0]), float(fit[1])


def evaluate_quadratic(trend: Any, rays: Any) -> Any:
    """A quadratic with six coefficients over (3, ...) rays, as arrays or as tensors."""
    x, y = rays[0], rays[1]
    return trend[0] + x * (trend[1] + trend[2] * x + trend[3] * y) + y * (trend[4] + trend[5] * y)


def fit_quadratic(values: np.ndarray, rays: np.ndarray, start: float, start_radius: float) -> tuple[np.ndarray, float]:
    """Robustly fit a quadratic over the image to (N,) values. Returns its coefficients and the inlier threshold.

    The first inliers are the values within `start_radius` of `start`.
    """
    design = evaluate_quadratic(np.eye(6)[..., None], rays).T
    error, radius = values - start, start_radius
    for _ in range(6):
        inliers = np.abs(error) <= radius
        fit = least_squares(design, values - start, inliers, ridge=1e-5 * len(values))
        error = values - start - design @ fit
        radius = min(tolerance(error[inliers]), start_radius)
    fit[0] += start
    return fit, radius


def least_squares(design: np.ndarray, target: np.ndarray, rows: np.ndarray, ridge: float) -> np.ndarray:
    weighted = design.T * rows.astype(float)
    return np.linalg.solve(weighted @ design + ridge * np.eye(design.shape[1]), weighted @ target)


def unexplained(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """What is left of (N, ...) values after a least-squares fit of the columns of `design`."""
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
