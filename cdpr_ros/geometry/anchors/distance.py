"""Metres from one tape measurement. The table's tilt has to come from the model."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, centrality, clear_of_glass
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.robust import subsample

_NEARLY_PARALLEL = math.cos(math.radians(10))
_LEAST_TABLE_PROBABILITY = 0.3


def anchor_to_distance(
    prediction: Prediction, distance_m: float, camera: Camera, visible: Tensor | None = None
) -> AnchoredDepth:
    """`distance_m` runs along the optical axis from the lens to the table, whatever stands in between."""
    rays = camera.rays(prediction.normals.device)
    usable = clear_of_glass(prediction.transparency)
    if visible is not None:
        usable = usable & visible
    if prediction.table is not None:
        usable = usable & (prediction.table > _LEAST_TABLE_PROBABILITY)
    normals, directions = subsample(usable, prediction.normals, rays)
    if not normals.size:
        raise AnchorError("the table itself is not in view")
    candidates = normals[:, :: normals.shape[1] // 128 + 1].T
    normal = candidates[((candidates @ normals > _NEARLY_PARALLEL) @ centrality(directions, camera)).argmax()]
    for _ in range(3):
        normal = np.median(normals[:, normal @ normals > _NEARLY_PARALLEL], axis=1)
        normal /= np.linalg.norm(normal)
    a, b, c = normal.tolist()
    return anchor_to_plane(prediction, (a, b, c, -c * distance_m), camera, kind="distance", visible=visible)
