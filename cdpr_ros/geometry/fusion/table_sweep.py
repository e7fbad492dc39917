"""Metres from the poses alone: the table is at the height at which the views' pictures line up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.poses import untransform_points
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.objects.solid import frame_around

_HEIGHTS_M = np.geomspace(0.1, 2.0, 150)  # of the lowest camera above the table
_POINTS = 2500
_MAX_VIEWS = 6
_LEAST_CORRELATION = 0.16  # with their poses exchanged, views reach 0.11
_TILT_COST = 3.0  # against the tilt that the model sees, which counts where the table is plain


class UnscaledView(NamedTuple):
    pose: np.ndarray
    camera: Camera
    grey: Tensor  # (H, W)
    prediction: Prediction


def table_from_poses(views: Sequence[UnscaledView]) -> np.ndarray:
    """The table's plane in the poses' frame, with a unit normal that points up."""
    samples = [_Samples(view) for view in views[:: 1 + (len(views) - 1) // _MAX_VIEWS]]
    up = np.median([each.up for each in samples], 0)
    axes = frame_around(up / np.linalg.norm(up))
    lowest = min(samples, key=lambda each: each.view.pose[:3, 3] @ up).view.pose
    # Tilting about the point that the cameras look at leaves the height there as it is.
    gaze = lowest[:3, 2] / max(-lowest[:3, 2] @ axes[:, 2], 0.2)

    def plane(log_height: float, *tilt: float) -> np.ndarray:
        normal = axes @ [*tilt, 1] / np.linalg.norm([*tilt, 1])
        return np.append(normal, -normal @ (lowest[:3, 3] + np.exp(log_height) * gaze))

    def mismatch(trial: Sequence[float], level: int) -> float:
        pairs = zip(samples, samples[1:] + samples[:1], strict=True)
        correlation = np.mean([first.correlation(second, plane(*trial), level) for first, second in pairs])
        return float(_TILT_COST * np.square(trial[1:]).sum() - correlation)

    best = min(([np.log(height_m), 0, 0] for height_m in _HEIGHTS_M), key=lambda trial: mismatch(trial, 0))
    for level, step in enumerate((0.03, 0.008)):
        options = {"initial_simplex": best + step * np.eye(4, 3), "xatol": 5e-4, "fatol": 1e-3}
        result = minimize(mismatch, best, (level,), "Nelder-Mead", options=options)
        best = result.x
    if -mismatch(best, 0) < _LEAST_CORRELATION:
        raise AnchorError("the views line up at no height of the table; check the poses, or give an anchor")
    return plane(*best)


class _Samples:
    """Some pixels of one view, with their shape up to a scale."""

    def __init__(self, view: UnscaledView) -> None:
        self.view, prediction = view, view.prediction
        assert prediction.table is not None
        table, glass, grey = (to_numpy(maps) for maps in (prediction.table, prediction.transparency, view.grey))
        pixels = tuple(np.random.default_rng(0).integers(view.camera.size, size=(_POINTS, 2)).T)
        self._is_table = table[pixels] > 0.5
        if self._is_table.mean() < 0.03:
            raise AnchorError("the table is hardly in view, so the poses cannot give metres; give an anchor")
        rotation = view.pose[:3, :3]
        self.up = rotation @ np.median(to_numpy(prediction.normals)[:, pixels[0], pixels[1]][:, self._is_table], 1)
        self._rays = (rotation @ view.camera.rays_at(pixels)).T
        self._relative = to_numpy(prediction.relative_depth)[pixels]
        scale = max(grey.shape) / 600
        # Only what is fixed to a surface lines up: its print and the outlines of glass, but not its sheen.
        self._maps = [
            [_band(grey, sigma * scale) * _blurred(1 - glass, 2 * scale) ** 4, _band(glass, 2 * sigma * scale)]
            for sigma in (4, 1.2)
        ]
        self._values = [[maps[pixels] for maps in level] for level in self._maps]

    def correlation(self, other: _Samples, plane: np.ndarray, level: int) -> float:
        origin = self.view.pose[:3, 3]
        table_m = (plane[:3] @ origin + plane[3]) / (-self._rays @ plane[:3]).clip(0.02)
        scaled_m = self._relative * np.median((table_m / self._relative)[self._is_table])
        depth_m = np.where(self._is_table, table_m, scaled_m)
        seen = untransform_points(other.view.pose, origin + self._rays * depth_m[:, None])
        _, _, in_view = other.view.camera.pixels_of(seen)
        column, row, depth = other.view.camera.matrix @ seen[in_view].T
        total = 0.0
        for values, maps, weight in zip(self._values[level], other._maps[level], (0.65, 0.35), strict=True):
            there, here = map_coordinates(maps, [row / depth, column / depth], order=1), values[in_view]
            total += weight * here @ there / np.sqrt((here @ here + 0.1 * values @ values) * (there @ there) + 1e-12)
        return total


def _blurred(maps: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(maps, (0, 0), sigma_px)


def _band(maps: np.ndarray, sigma_px: float) -> np.ndarray:
    band = _blurred(maps, sigma_px) - _blurred(maps, 3 * sigma_px)
    return np.tanh(band / (2 * np.abs(band).mean() + 1e-6))
