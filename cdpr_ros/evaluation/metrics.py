"""The figures of one frame. Shares are in percent, and a figure that the frame cannot give is left out."""

from __future__ import annotations

import numpy as np

from cdpr_ros.datasets.ground_truth import MAX_STEREO_DEPTH_M, GroundTruth, resize_like
from cdpr_ros.geometry.confidence import TOLERANCE_M
from cdpr_ros.pipeline.estimate import Estimate

Figures = dict[str, float]
Tables = dict[str, dict[str, Figures]]  # by table, then by set of pixels

_RATIOS = (1.05, 1.15, 1.25, 1.25**2, 1.25**3)


def score(estimate: Estimate, truth: GroundTruth, baseline_m: float = 0.0) -> Tables:
    truth_m, known = truth.depth_m, truth.depth_m > 0
    by_material = {} if truth.glass is None else {"glass": known & truth.glass, "other": known & ~truth.glass}
    sets = by_material | {"all": known}
    sets = {name: pixels for name, pixels in sets.items() if pixels.any()}
    metric_m = np.full_like(truth_m, np.nan) if estimate.depth is None else resize_like(estimate.depth, truth_m)
    relative = resize_like(estimate.relative_depth, truth_m)
    shift = estimate.prediction.shift_guess or 0
    fitted_m = fitted_in_inverse(relative + shift, truth_m) if truth.is_from_disparity else fitted(relative, truth_m)
    confidence, error_m = resize_like(estimate.confidence, truth_m), np.abs(metric_m - truth_m)

    tables: Tables = {
        "metric": {name: depth_figures(metric_m[pixels], truth_m[pixels]) for name, pixels in sets.items()},
        "fitted": {name: depth_figures(fitted_m[pixels], truth_m[pixels]) for name, pixels in sets.items()},
        "confidence": {name: confidence_figures(confidence[pixels], error_m[pixels]) for name, pixels in sets.items()},
        "calibration": {name: calibration_gaps(confidence[pixels], error_m[pixels]) for name, pixels in sets.items()},
    }
    if truth.normals is not None:
        normals = resize_like(estimate.normals, truth_m)
        oriented = {name: pixels & truth.normals.any(2) for name, pixels in sets.items()}
        tables["normals"] = {n: angle_figures(normals[px], truth.normals[px]) for n, px in oriented.items() if px.any()}
    if baseline_m and estimate.camera:
        at_1_m = baseline_m * estimate.camera.resized(*truth_m.shape).fx
        tables["disparity"] = {
            n: disparity_figures(at_1_m / metric_m[px], at_1_m / truth_m[px]) for n, px in sets.items()
        }
    figures = {} if estimate.gate is None else {"mean gate": float(estimate.gate.mean())}
    found = known & (resize_like(estimate.transparency, truth_m) > 0.5)
    if by_material and (union := found | by_material["glass"]).any():
        figures["glass IoU"] = 100 * float((found & by_material["glass"])[union].mean())
    return tables | {"mask": {"all": figures}}


def fitted(relative: np.ndarray, truth_m: np.ndarray) -> np.ndarray:
    """The papers' protocol: scale and shift by least squares against the truth, which a robot does not have.

    An inverted map is worth as much as a constant one.
    """
    known = truth_m > 0
    design = np.column_stack([relative[known], np.ones(known.sum())])
    scale, shift = np.linalg.lstsq(design, truth_m[known], rcond=None)[0]
    return scale * relative + shift if scale > 0 else np.full_like(truth_m, truth_m[known].mean())


def fitted_in_inverse(relative: np.ndarray, truth_m: np.ndarray) -> np.ndarray:
    """The protocol of Booster's organisers: the same fit between disparities, limited to their working range."""
    true_inverse = np.divide(1, truth_m, out=np.zeros_like(truth_m), where=truth_m > 0)
    return (1 / fitted(1 / relative.clip(1e-3), true_inverse)).clip(1e-3, MAX_STEREO_DEPTH_M)


def depth_figures(depth_m: np.ndarray, truth_m: np.ndarray) -> Figures:
    """A pixel without depth lowers the coverage, and counts as wrong in each share."""
    given = depth_m > 0
    depth_m, truth_m = depth_m[given], truth_m[given]
    error_mm, ratio = 1e3 * (depth_m - truth_m), np.maximum(depth_m / truth_m, truth_m / depth_m)
    right = {"within 10 mm": np.abs(error_mm) < 10} | {f"within {limit:.3}": ratio < limit for limit in _RATIOS}
    shares = {name: 100 * float(pixels.sum()) / len(given) for name, pixels in ({"coverage": given} | right).items()}
    if not given.any():
        return shares
    return {
        "error mm": float(np.abs(error_mm).mean()),
        "bias mm": float(error_mm.mean()),
        "RMSE mm": float(np.sqrt(np.square(error_mm).mean())),
        "AbsRel": float(np.abs(error_mm / truth_m).mean()) / 10,
    } | shares


def disparity_figures(disparity_px: np.ndarray, truth_px: np.ndarray) -> Figures:
    """A pixel without disparity counts as bad."""
    error_px = np.abs(disparity_px - truth_px)
    shares = {f"bad-{limit}": 100 - 100 * float((error_px <= limit).mean()) for limit in (2, 4, 6, 8)}
    if not (given := error_px[np.isfinite(error_px)]).size:
        return shares
    return shares | {"error px": float(given.mean()), "RMSE px": float(np.sqrt(np.square(given).mean()))}


def angle_figures(normals: np.ndarray, true_normals: np.ndarray) -> Figures:
    """In degrees, of (N, 3) vectors of any length."""
    sine, cosine = np.linalg.norm(np.cross(normals, true_normals), axis=1), (normals * true_normals).sum(1)
    angles = np.degrees(np.arctan2(sine, cosine))
    averages = {"mean": angles.mean(), "median": np.median(angles), "RMSE": np.sqrt(np.square(angles).mean())}
    shares = {f"within {limit}": 100 * (angles < limit).mean() for limit in (11.25, 22.5, 30)}
    return {name: float(value) for name, value in (averages | shares).items()}


def confidence_figures(confidence: np.ndarray, error_m: np.ndarray) -> Figures:
    confidence, error_m = confidence[np.isfinite(error_m)], error_m[np.isfinite(error_m)]
    if len(error_m) < 2 or not error_m.any():
        return {}
    most_confident = np.argsort(-confidence)[: len(error_m) // 2]
    return {
        "error of the confident half, over the mean": float(error_m[most_confident].mean() / error_m.mean()),
        "overconfident": 100 * float(((confidence >= 0.8) & (error_m > 0.02)).mean()),
    }


def calibration_gaps(confidence: np.ndarray, error_m: np.ndarray) -> Figures:
    """For ten bins of confidence: its excess over the share within 10 mm, weighted by the bin's share of the pixels."""
    confidence, error_m = confidence[np.isfinite(error_m)], error_m[np.isfinite(error_m)]
    if len(error_m) < 2:
        return {}
    gaps = np.bincount((confidence * 9.999).astype(int), confidence - (error_m < TOLERANCE_M), 10) / len(error_m)
    return {f"from {number / 10}": float(gap) for number, gap in enumerate(gaps)}
