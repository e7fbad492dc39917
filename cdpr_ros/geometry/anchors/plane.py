"""Metres from the table's plane. Which pixels show the table is found here."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.anchors.alignment import MIN_COVERAGE, AnchoredDepth, align, clear_of_glass
from cdpr_ros.geometry.robust import subsample
from cdpr_ros.geometry.surfaces import height_above, reaches_border

_MAX_TILT_DEG = 20
_MIN_TABLE_SHARE = 0.08  # of the image
_LEAST_STEP_M = 0.02
_MAX_CONTACT_GAP_M = 0.05  # the model often gives a marker a thickness of a few centimetres
_TALLEST_BOX_M = 0.35  # a longer drop is the floor
_LEAST_LOWER_SHARE = 0.2
_LEAST_LEAD = 0.08  # in probability; the floor around a small table looks about as much like a table
_TILT_ERRORS_DEG = {"marker": 1, "distance": 3}  # of the kinds of plane whose tilt is itself an estimate
_UNSEEN_TILT_DEG = 4.5  # about the model's own median error, so a wrong plane can look right
# The doubt about a plane, by its angle to the model's normals on the table. Beyond the last, it is refused.
_TILTS_DEG, _DOUBTS = (4, 6, 10, 14), (0, 0.25, 0.35, 0.5)


class _TableFit(NamedTuple):
    table: Tensor  # (H, W), the pixels that were fitted to the plane
    anchored: AnchoredDepth
    height_m: Tensor  # (H, W), above the plane


def normalised(plane: Sequence[float]) -> np.ndarray:
    """With a unit normal that faces the camera."""
    length = math.copysign(math.hypot(*plane[:3]), plane[3])
    if not (length and plane[3]):
        raise AnchorError("it has no normal, or passes through the camera")
    return np.array(plane) / length


def anchor_to_plane(
    prediction: Prediction,
    plane: Sequence[float],
    camera: Camera,
    kind: str = "plane",
    contact: tuple[int, int] | None = None,
    visible: Tensor | None = None,
) -> AnchoredDepth:
    """`plane` is a, b, c, d with ax + by + cz + d = 0.

    `contact` is a pixel (row, column) that is known to lie on it. Only the `visible` pixels (H, W) are fitted.
    """
    table_plane = normalised(plane)
    *direction, distance_m = table_plane.tolist()
    normal = prediction.normals.new_tensor(direction)
    rays = camera.rays(normal.device)
    plane_m = -distance_m / torch.tensordot(normal, rays, 1)

    parallel = torch.tensordot(normal, prediction.normals, 1) > math.cos(math.radians(_MAX_TILT_DEG))
    parallel &= (plane_m > 0) & plane_m.isfinite() & clear_of_glass(prediction.transparency)
    parallel = parallel if visible is None else parallel & visible
    if (share := float(parallel.float().mean())) < _MIN_TABLE_SHARE:
        raise AnchorError(
            f"only {share:.0%} of the image is parallel to it; check that the table is in view "
            "and that the plane is in the optical frame (x right, y down, z forward)"
        )

    def fit_to(pixels: Tensor) -> _TableFit:
        anchored = align(kind, prediction, plane_m, pixels, camera)
        return _TableFit(pixels, anchored, height_above(table_plane, rays, anchored.depth_m))

    if prediction.table is None:
        table, anchored, height_m = _lowest_large_surface(fit_to, parallel)
    else:
        table, anchored, height_m = fit_to(_recognised_table(prediction.table, parallel))
        _check_one_level(prediction.table, table, height_m, camera)
        # What the model takes for the table, and yet puts off the plane, it has misunderstood in one way or the other.
        gap_m = prediction.table * (anchored.depth_m - plane_m).abs().fmin(anchored.depth_m)
        anchored = replace(anchored, expected_error_m=anchored.expected_error_m.maximum(gap_m))

    if contact and height_m[contact].abs() > _MAX_CONTACT_GAP_M:
        raise AnchorError("it does not lie on the table itself; take it off whatever it stands on")
    tilt_deg = 0 if kind == "distance" else _tilt_deg(prediction, table, table_plane[:3])
    if tilt_deg > _TILTS_DEG[-1]:
        raise AnchorError("it is tilted against the table in the image; measure it again with `cdpr calibrate table`")
    doubt = float(np.interp(tilt_deg, _TILTS_DEG, _DOUBTS))
    error_per_deg = _error_per_degree_m(anchored.depth_m, camera, distance_m, contact)
    error_m = anchored.expected_error_m.hypot((doubt * tilt_deg + _TILT_ERRORS_DEG.get(kind, 0)) * error_per_deg)
    unseen_m = _UNSEEN_TILT_DEG * error_per_deg if kind == "plane" else None
    return replace(
        anchored, expected_error_m=error_m, unseen_error_m=unseen_m, reliability=1 - doubt, table_plane=table_plane
    )


def _error_per_degree_m(depth_m: Tensor, camera: Camera, distance_m: float, pivot: tuple[int, int] | None) -> Tensor:
    """If the plane is tilted about one pixel (row, column), or else about the optical axis's foot on it."""
    rays = camera.rays(depth_m.device)[:2]
    lever_m = torch.hypot(*(rays - rays[:, pivot[0], pivot[1], None, None] if pivot else rays)) * depth_m
    return math.radians(1) * lever_m * depth_m / distance_m  # a ray that grazes the plane slides far along it


def _recognised_table(probability: Tensor, parallel: Tensor) -> Tensor:
    table = parallel & (probability > 0.5 * (probability * parallel).max().clamp(min=0.6))
    if float(table.float().mean()) < 1.2 * MIN_COVERAGE:
        raise AnchorError(
            "the table itself is hardly in view, only what stands on it; "
            "move the camera back, or use a depth camera as the anchor"
        )
    return table


def _check_one_level(probability: Tensor, table: Tensor, height_m: Tensor, camera: Camera) -> None:
    """A lower surface that looks more like the table, on both sides of the fitted one, makes that the top of a box."""
    weights, heights_m, rays = subsample(table, probability, height_m, camera.rays(table.device))
    level, lower = np.abs(heights_m) < _LEAST_STEP_M, (heights_m < -2 * _LEAST_STEP_M) & (heights_m > -_TALLEST_BOX_M)
    if not level.any() or lower.sum() < _LEAST_LOWER_SHARE * level.sum():
        return
    offsets = rays[:2, lower] - rays[:2, level].mean(1, keepdims=True)
    is_around = np.hypot(*offsets.mean(1)) < 0.5 * np.hypot(*offsets).mean()  # the floor shows beyond only one edge
    if is_around and weights[lower].mean() > weights[level].mean() + _LEAST_LEAD:
        raise AnchorError(
            "the objects seem to stand on a box, and the table itself is hardly in view; "
            "give the plane of a bare table, or use a depth camera as the anchor"
        )


def _lowest_large_surface(fit_to: Callable[[Tensor], _TableFit], parallel: Tensor) -> _TableFit:
    """For a model that cannot recognise the table. A surface on a larger or a surrounding one is taken for a box."""
    fit = fit_to(parallel)
    level = parallel & (fit.height_m.abs() < _LEAST_STEP_M)
    lower = parallel & (fit.height_m < -_LEAST_STEP_M) & (fit.height_m > -_TALLEST_BOX_M)
    is_box = lower.sum() > level.sum() * (1 if reaches_border(level) else 0.25)
    return fit_to(lower) if is_box else fit._replace(table=level)


def _tilt_deg(prediction: Prediction, table: Tensor, normal: np.ndarray) -> float:
    """The angle between the plane and the table as the model sees it."""
    unhinted = prediction.unhinted_normals
    [normals] = subsample(table, prediction.normals if unhinted is None else unhinted)
    seen = np.median(normals, axis=1) if normals.size else normal
    return math.degrees(math.acos(min(1, seen @ normal / np.linalg.norm(seen))))
