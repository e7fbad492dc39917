"""Corrects each view of a scan, first with the objects that all views measured, and then with the other views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.anchors.alignment import AnchoredDepth
from cdpr_ros.geometry.fusion.ray_search import depth_shifts_m
from cdpr_ros.geometry.fusion.relabelling import with_missed_glass
from cdpr_ros.geometry.fusion.scene_objects import RegroupedView
from cdpr_ros.geometry.objects.correction import SeenShape, corrected_by_shapes
from cdpr_ros.geometry.objects.measuring import TOO_FEW_VIEWS, Measured
from cdpr_ros.geometry.objects.sighting import LabelledView
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.metric_view import finished_view

_MISSED_ERROR_M = 1.0  # so large that the shape alone decides


class _ShapedView(NamedTuple):
    """One view with the scan's objects drawn into it."""

    prediction: Prediction
    anchored: AnchoredDepth
    maps: LabelledView
    objects: list[TransparentObject]


def corrected_estimates(
    estimates: Sequence[Estimate], views: Sequence[RegroupedView], found: Sequence[Measured]
) -> list[Estimate]:
    shaped = [_with_shapes(each, view, found) for each, view in zip(estimates, views, strict=True)]
    shifts_m = depth_shifts_m([each.maps for each in shaped], [view.pose for view in views])
    return list(map(_finished, estimates, shaped, shifts_m))


def _finished(estimate: Estimate, shaped: _ShapedView, shift_m: np.ndarray) -> Estimate:
    prediction, anchored, maps, objects = shaped
    shift = anchored.depth_m.new_tensor(shift_m)
    shift = shift if anchored.measured is None else shift.masked_fill(anchored.measured, 0)
    view = finished_view(estimate.observation, prediction, replace(anchored, depth_m=anchored.depth_m + shift))
    view = replace(view, table_plane=maps.table_plane, instances=maps.instances, objects=objects)
    return replace(estimate, prediction=prediction, view=view)


def _with_shapes(estimate: Estimate, view: RegroupedView, found: Sequence[Measured]) -> _ShapedView:
    prediction, anchored, to_camera = estimate.prediction, estimate.view.anchored, np.linalg.inv(view.pose)
    assert anchored
    seen = [each._replace(object=each.object.transformed(to_camera)) for each in found]
    exact = [each for each, _, views in seen if each.is_round and views > 1]
    instances = with_missed_glass(view.maps, to_numpy(prediction.glassware), exact)
    pixels = ndimage.value_indices(instances, ignore_value=0)

    visible, shapes = [each for each in seen if each.object.id in pixels], []
    for each, fit, views in visible:
        if (is_well_seen := views > TOO_FEW_VIEWS) or each.is_round:
            sighting = view.sightings.get(each.id)
            shift_m = each.center[2] - sighting.guess.center[2] if sighting else 0
            surface = fit._replace(solid=fit.solid.transformed(to_camera))
            shapes.append(SeenShape(pixels[each.id], surface, shift_m, is_well_seen and each.is_round))

    # Where this view missed an object, its own depth is that of what lies behind.
    missed = torch.from_numpy((instances > 0) & (view.maps.instances == 0)).to(anchored.depth_m.device)
    anchored = replace(
        anchored,
        expected_error_m=anchored.expected_error_m.masked_fill(missed, _MISSED_ERROR_M),
        measured=None if anchored.measured is None else anchored.measured & ~missed,
    )
    prediction = replace(prediction, transparency=prediction.transparency.masked_fill(missed, 1))
    anchored = corrected_by_shapes(anchored, prediction.normals, view.maps.camera, shapes)
    depth_m = np.where(np.isnan(view.maps.depth_m), np.nan, to_numpy(anchored.depth_m))  # the lens's empty border
    maps = view.maps._replace(instances=instances, depth_m=depth_m, error_m=to_numpy(anchored.expected_error_m))
    return _ShapedView(prediction, anchored, maps, [each.object for each in visible])
