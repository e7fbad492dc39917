"""Stage 3: scale a prediction to metres with an anchor, fit the objects, and compute normals and confidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth, AnchorFit
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.distance import anchor_to_distance
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.anchors.support_plane import support_plane
from cdpr_ros.geometry.confidence import (
    confidence_from_error,
    confidence_where_blind,
    confidence_without_anchor,
    edge_error_m,
)
from cdpr_ros.geometry.objects.correction import SeenShape, corrected_by_shapes
from cdpr_ros.geometry.objects.instances import find_instances, renumbered
from cdpr_ros.geometry.objects.measuring import measure_object
from cdpr_ros.geometry.objects.parts import KnownPart
from cdpr_ros.geometry.objects.sighting import LabelledView, Sighting, sight_objects
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.geometry.robust import subsample
from cdpr_ros.geometry.surfaces import depth_edges, height_above, smooth_normals
from cdpr_ros.geometry.temporal_filter import TemporalFilter
from cdpr_ros.pipeline.anchors import Anchor, DepthAnchor, PlaneAnchor
from cdpr_ros.pipeline.observation import Observation

_LEAST_VISIBLE = 0.4  # of the image
_MAX_ERROR_M = 0.07  # expected; beyond it, the true error averages over 10 cm
_OBSTACLE_HEIGHT_M = 0.01
_MAYBE_GLASS = 0.1


@dataclass(frozen=True, eq=False)
class MetricView:
    """The final geometry of one frame. Without an anchor, it has only the model's normals and confidence.

    Example:
        view = anchor_prediction(observation, observation.anchors[0], prediction)
        nearest_m = view.depth_m[view.confidence > 0.8].min()
    """

    normals: Tensor  # (3, H, W), unit length
    confidence: Tensor  # (H, W), the probability that the depth is within 10 mm
    depth_m: Tensor | None = None  # (H, W), NaN where unknown
    fit: AnchorFit | None = None
    edges: Tensor | None = None  # (H, W), true on depth discontinuities; None without a calibration
    table_plane: np.ndarray | None = None
    instances: np.ndarray | None = None  # (H, W) uint16, 0 or an object's id
    objects: list[TransparentObject] | None = None  # None without metres, a calibration or instances
    anchored: AnchoredDepth | None = None  # the depth before the objects corrected it
    labelled: LabelledView | None = None  # the maps in which `sightings` were measured
    sightings: Sequence[Sighting] = ()  # what `objects` were fitted to

    def with_ids(self, objects: list[TransparentObject]) -> MetricView:
        """With the same objects under other ids."""
        assert self.objects is not None
        assert self.instances is not None
        ids = {old.id: new.id for old, new in zip(self.objects, objects, strict=True)}
        return replace(self, objects=objects, instances=renumbered(self.instances, ids))


def anchor_prediction(
    observation: Observation,
    anchor: Anchor | None,
    prediction: Prediction,
    temporal_filter: TemporalFilter | None = None,
    parts: Sequence[KnownPart] = (),
) -> MetricView:
    """Raises `AnchorError` if the anchor does not fit."""
    anchored = anchor and _fit(anchor, prediction, observation)
    instances = find_instances(prediction, observation.camera, observation.valid)
    if not anchored:
        confidence = confidence_without_anchor(prediction.uncertainty)
        confidence = confidence_where_blind(confidence, observation.unusable, None)
        return MetricView(prediction.normals, confidence, instances=instances)

    table_plane = anchored.table_plane
    if instances is None or not observation.frame.camera:
        view = finished_view(observation, prediction, anchored, temporal_filter)
        return replace(view, table_plane=table_plane, instances=instances)

    labelled = LabelledView(
        camera=observation.camera,
        instances=instances,
        depth_m=to_numpy(_where_valid(anchored.depth_m, observation)),
        error_m=to_numpy(anchored.expected_error_m),
        table_plane=table_plane,
        reliability=anchored.reliability,
        anchor_error_m=anchored.anchor_error_m,
    )
    sightings = sight_objects(labelled, prediction)
    measured = [measure_object(each.instance, [(each, np.eye(4))], parts) for each in sightings]
    shapes = [
        SeenShape(sighting.pixels, fit, fit.solid.center[2] - sighting.guess.center[2])
        for sighting, (found, fit, _) in zip(sightings, measured, strict=True)
        if found.is_round
    ]
    corrected = corrected_by_shapes(anchored, prediction.normals, observation.camera, shapes)
    return replace(
        finished_view(observation, prediction, corrected, temporal_filter),
        table_plane=table_plane,
        instances=instances,
        objects=[each.object for each in measured],
        anchored=anchored,
        labelled=labelled,
        sightings=sightings,
    )


def finished_view(
    observation: Observation,
    prediction: Prediction,
    anchored: AnchoredDepth,
    temporal_filter: TemporalFilter | None = None,
) -> MetricView:
    """Adds the edges, the final normals and the confidence to a depth in metres."""
    depth_m, error_m, normals, edges = anchored.depth_m, anchored.expected_error_m, prediction.normals, None
    if temporal_filter:
        depth_m = temporal_filter.apply(depth_m, observation.image.rgb)
    depth_m = _where_valid(depth_m, observation)
    if observation.frame.camera:
        edges, steps_m = depth_edges(depth_m, observation.camera)
        error_m = error_m + edge_error_m(steps_m)
        normals = _final_normals(prediction, depth_m, anchored.measured, edges, observation.camera)
    if anchored.unseen_error_m is not None:
        error_m = error_m.hypot(anchored.unseen_error_m)
    confidence = anchored.reliability * confidence_from_error(error_m)
    confidence = confidence_where_blind(confidence, observation.unusable, anchored.measured)
    if anchored.fit.kind != "depth":
        depth_m = depth_m.masked_fill(_is_guessed_background(anchored, prediction, observation.camera), torch.nan)
    return MetricView(normals, confidence.masked_fill(depth_m.isnan(), 0), depth_m, anchored.fit, edges)


def _is_guessed_background(anchored: AnchoredDepth, prediction: Prediction, camera: Camera) -> Tensor:
    """Wild guesses below or beyond the table. On it, and on glass, even a rough depth keeps a robot away."""
    assert anchored.table_plane is not None
    depth_m = anchored.depth_m
    height_m = height_above(anchored.table_plane, camera.rays(depth_m.device), depth_m)
    [table_m] = subsample(height_m.abs() < _OBSTACLE_HEIGHT_M, depth_m)
    far_end_m = float(np.quantile(table_m, 0.9)) if table_m.size else np.inf
    is_obstacle = (height_m > _OBSTACLE_HEIGHT_M) & (depth_m < far_end_m)
    return (anchored.expected_error_m > _MAX_ERROR_M) & ~is_obstacle & (prediction.glassware < _MAYBE_GLASS)


def _where_valid(depth_m: Tensor, observation: Observation) -> Tensor:
    return depth_m if observation.valid is None else depth_m.where(observation.valid, torch.nan)


def _table_in_depth_image(anchor: DepthAnchor, prediction: Prediction, observation: Observation) -> np.ndarray | None:
    """Its own plane may be a wall, so only what the model takes for the table counts."""
    if prediction.table is None or not observation.frame.camera:
        return anchor.plane
    return support_plane(anchor.depth_m.where(prediction.table > 0.5, torch.nan), observation.camera)


def _fit(anchor: Anchor, prediction: Prediction, observation: Observation) -> AnchoredDepth:
    camera = observation.camera
    if isinstance(anchor, DepthAnchor):
        anchored = anchor_to_depth(prediction, anchor.depth_m, camera, observation.image.rgb[1])
        return replace(
            anchored,
            expected_error_m=anchored.expected_error_m + anchor.motion_error_m,
            table_plane=_table_in_depth_image(anchor, prediction, observation),
        )

    # A table is found only where the model can see. If that is little, the whole fit is in doubt.
    usable = observation.unusable < 0.5
    visible = usable if usable.float().mean() > _LEAST_VISIBLE else None
    if isinstance(anchor, PlaneAnchor):
        anchored = anchor_to_plane(prediction, anchor.plane.tolist(), camera, anchor.kind, anchor.marker_pixel, visible)
    else:
        anchored = anchor_to_distance(prediction, anchor.distance_m, camera, visible)
    return replace(anchored, reliability=0.5 * anchored.reliability) if visible is None else anchored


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
