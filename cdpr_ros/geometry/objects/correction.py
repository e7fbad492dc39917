"""Corrects the depth on glass with the objects' fitted shapes, which rest on outlines and are often more exact."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth
from cdpr_ros.geometry.objects.fitting import Fit
from cdpr_ros.geometry.objects.solid import Solid

# A surface's error has four parts: a floor in metres, and gains on the fit's error, its misfit and the gaps' scatter.
_SHAPE_ERROR = (0.002, 1.0, 4.0, 2.0)
_SCANNED_SHAPE_ERROR = (0.001, 1.0, 3.0, 0.0)  # where it differs from the model, it is then the model that is wrong
_ERROR_PER_GAP = 0.2  # where the model and the shape disagree, neither is sure
_CONFIRMED_ERROR = 0.8  # over what the model expects, on an object that is regular enough to get a shape
_CONTENTS_GAIN = 3.0
_SHIFT_SHARE = 0.5  # the model's depth and its vote for the centre err only partly alike


class SeenShape(NamedTuple):
    pixels: tuple[np.ndarray, np.ndarray]  # the rows and columns that show it
    fit: Fit  # in the optical frame
    shift_m: float  # how much farther away it is than the model took it to be
    is_scanned: bool = False  # it is round in the outlines of several views


def corrected_by_shapes(
    anchored: AnchoredDepth, normals: Tensor, camera: Camera, shapes: Iterable[SeenShape]
) -> AnchoredDepth:
    """Each pixel moves towards its object's surface by as much as that is the more certain of the two."""
    depth_m, error_m = (to_numpy(maps).copy() for maps in (anchored.depth_m, anchored.expected_error_m))
    is_model = np.ones(depth_m.shape, bool) if anchored.measured is None else ~to_numpy(anchored.measured)
    floor_m, model_normals = anchored.anchor_error_m, to_numpy(normals).transpose(1, 2, 0)
    for seen, fit, shift_m, is_scanned in shapes:
        rows, columns = (index[is_model[seen]] for index in seen)
        depth_m[rows, columns] += _SHIFT_SHARE * shift_m
        rays = camera.rays_at((rows, columns))
        surface_m = fit.solid.first_hits(rays)
        is_hit = np.isfinite(surface_m)
        if not is_hit.any():
            continue
        pixels, points = (rows[is_hit], columns[is_hit]), rays.T[is_hit] * surface_m[is_hit, None]
        gap_m, model_error_m = surface_m[is_hit] - depth_m[pixels], error_m[pixels]
        scatter_m = np.median(np.abs(gap_m - np.median(gap_m)))
        gains = _SCANNED_SHAPE_ERROR if is_scanned else _SHAPE_ERROR
        shape_error_m = np.linalg.norm(np.multiply(gains, [1, fit.error_m, fit.misfit_m, scatter_m]))
        contents_error_m = _contents_error_m(fit.solid, points, model_normals[pixels], gap_m)
        weight = model_error_m**2 / (model_error_m**2 + shape_error_m**2 + contents_error_m**2)
        depth_m[pixels] += weight * gap_m
        left_m = _CONFIRMED_ERROR * model_error_m * np.sqrt(1 - weight)
        error_m[pixels] = left_m.clip(floor_m) + _ERROR_PER_GAP * np.abs(gap_m)
    depth, error = (torch.from_numpy(maps).to(anchored.depth_m.device) for maps in (depth_m, error_m))
    return replace(anchored, depth_m=depth, expected_error_m=error)


def _contents_error_m(solid: Solid, points: np.ndarray, model_normals: np.ndarray, gap_m: np.ndarray) -> np.ndarray:
    """The solid is an empty shell. A surface before its (N, 3) `points` that faces another way may be a liquid."""
    is_nearer, error_m = gap_m > 0, np.zeros_like(gap_m)
    cosines = np.einsum("ij,ij->i", solid.normals_at(points[is_nearer]), model_normals[is_nearer])
    error_m[is_nearer] = _CONTENTS_GAIN * gap_m[is_nearer] * np.square(1 - cosines)
    return error_m
