"""Metres from the table's plane. Which pixels show the table is found here."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, align, clear_of_glass

_MAX_TILT_DEG = 20
_MIN_TABLE_SHARE = 0.08  # of the image
_STEP_M = 0.02
_MAX_CONTACT_GAP_M = 0.05  # the model often gives a marker a thickness of a few centimetres
_TALLEST_BOX_M = 0.35  # a longer drop is the floor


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
) -> AnchoredDepth:
    """`plane` is a, b, c, d with ax + by + cz + d = 0. `contact` is a pixel (row, column) known to lie on it."""
    *direction, distance_m = normalised(plane).tolist()
    normal = prediction.normals.new_tensor(direction)
    plane_m = -distance_m / torch.tensordot(normal, camera.rays(normal.device), 1)

    parallel = torch.tensordot(normal, prediction.normals, 1) > math.cos(math.radians(_MAX_TILT_DEG))
    table = parallel & (plane_m > 0) & plane_m.isfinite() & clear_of_glass(prediction.transparency)
    if (share := float(table.float().mean())) < _MIN_TABLE_SHARE:
        raise AnchorError(
            f"only {share:.0%} of the image is parallel to it; check that the table is in view "
            "and that the plane is in the optical frame (x right, y down, z forward)"
        )
    anchored = align(kind, prediction, plane_m, table, camera)

    height_m = distance_m * (1 - anchored.depth_m / plane_m)
    level, lower = table & (height_m.abs() < _STEP_M), table & (height_m < -_STEP_M) & (height_m > -_TALLEST_BOX_M)
    if _is_top_of_box(level, lower):
        anchored = align(kind, prediction, plane_m, lower, camera)
    if contact and distance_m * (1 - anchored.depth_m[contact] / plane_m[contact]).abs() > _MAX_CONTACT_GAP_M:
        raise AnchorError("it does not lie on the table itself; take it off whatever it stands on")
    return anchored


def _is_top_of_box(level: Tensor, lower: Tensor) -> bool:
    """Whether the surface that was fitted stands on a parallel one, which is larger or surrounds it."""
    reaches_border = bool(level[[0, -1]].any() | level[:, [0, -1]].any())
    return bool(lower.sum() > level.sum() * (1 if reaches_border else 0.25))
