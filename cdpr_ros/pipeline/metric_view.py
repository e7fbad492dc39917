"""Stage 3: scale a prediction to metres with an anchor, and compute the final normals and confidence."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, AnchorFit
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.distance import anchor_to_distance
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.confidence import (
    blindness_uncertainty,
    confidence_from_error,
    confidence_without_anchor,
    edge_error_m,
)
from cdpr_ros.geometry.surfaces import depth_edges, smooth_normals
from cdpr_ros.geometry.temporal_filter import TemporalFilter
from cdpr_ros.pipeline.anchors import Anchor, DepthAnchor, PlaneAnchor, describe_refusal
from cdpr_ros.pipeline.observation import Observation


@dataclass(frozen=True, eq=False)
class MetricView:
    """The final geometry of one frame. If no anchor fits, it has only the model's normals and confidence.

    Example:
        view = anchor_prediction(observation, prediction)
        nearest_m = view.depth_m[view.confidence > 0.8].min()
    """

    normals: Tensor  # (3, H, W), unit length
    confidence: Tensor  # (H, W), the probability that the depth is within 10 mm
    anchor_refusals: list[str]
    depth_m: Tensor | None = None  # (H, W), NaN where unknown
    fit: AnchorFit | None = None
    edges: Tensor | None = None  # (H, W), true on depth discontinuities; None without a calibration


def anchor_prediction(
    observation: Observation, prediction: Prediction, temporal_filter: TemporalFilter | None = None
) -> MetricView:
    """Uses the first of the observation's anchors that fits."""
    uncertainty = prediction.uncertainty + blindness_uncertainty(observation.image.blind())
    prediction, refusals = replace(prediction, uncertainty=uncertainty), list(observation.anchor_refusals)
    for anchor in observation.anchors:
        try:
            anchored = _fit(anchor, prediction, observation.camera)
        except AnchorError as error:
            refusals.append(describe_refusal(anchor.kind, error))
            continue
        if temporal_filter:
            anchored = replace(anchored, depth_m=temporal_filter.apply(anchored.depth_m, observation.image.rgb))
        return _metric_view(observation, prediction, anchored, refusals)
    return MetricView(prediction.normals, confidence_without_anchor(uncertainty), refusals)


def _fit(anchor: Anchor, prediction: Prediction, camera: Camera) -> AnchoredDepth:
    if isinstance(anchor, DepthAnchor):
        return anchor_to_depth(prediction, anchor.depth_m, camera)
    if isinstance(anchor, PlaneAnchor):
        return anchor_to_plane(prediction, anchor.plane.tolist(), camera, anchor.kind, anchor.marker_pixel)
    return anchor_to_distance(prediction, anchor.distance_m, camera)


def _metric_view(
    observation: Observation, prediction: Prediction, anchored: AnchoredDepth, refusals: list[str]
) -> MetricView:
    depth_m, error_m, normals, edges = anchored.depth_m, anchored.expected_error_m, prediction.normals, None
    if observation.valid is not None:
        depth_m = depth_m.where(observation.valid, torch.nan)
    if observation.frame.camera:
        edges = depth_edges(depth_m, observation.camera)
        error_m = error_m + edge_error_m(depth_m, edges)
        normals = _final_normals(prediction, depth_m, anchored.measured, edges, observation.camera)
    confidence = confidence_from_error(error_m).masked_fill(depth_m.isnan(), 0)
    return MetricView(normals, confidence, refusals, depth_m, anchored.fit, edges)


def _final_normals(
    prediction: Prediction, depth_m: Tensor, measured: Tensor | None, edges: Tensor, camera: Camera
) -> Tensor:
    """Normals of the metric depth wherever they are better than the model's."""
    # Fitting a shift changes the shape of every surface. A scale does not, so then only real readings are better.
    better = torch.ones_like(edges) if prediction.ambiguity is Ambiguity.SCALE_AND_SHIFT else measured
    if better is None:
        return prediction.normals
    normals, valid = smooth_normals(depth_m, edges, camera.rays(depth_m.device))
    return normals.where(valid & better, prediction.normals)
