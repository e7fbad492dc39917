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
from cdpr_ros.geometry.fusion.association import Track
from cdpr_ros.geometry.fusion.ray_search import depth_shifts_m
from cdpr_ros.geometry.fusion.relabelling import relabelled
from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.correction import SeenShape, corrected_by_shapes
from cdpr_ros.geometry.objects.measuring import Measured
from cdpr_ros.geometry.objects.sighting import LabelledView
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.metric_view import finished_view

_MISSED_ERROR_M = 1.0  # so large that the shape alone decides
_ENOUGH_VIEWS = 3

Found = Sequence[tuple[Track, Measured]]


class _ShapedView(NamedTuple):
    """One view with the scan's objects drawn into it."""

    prediction: Prediction
    anchored: AnchoredDepth
    maps: LabelledView
    objects: list[TransparentObject]


def corrected_estimates(estimates: Sequence[Estimate], views: Sequence[PosedView], found: Found) -> list[Estimate]:
    shaped = [_with_shapes(each, views[number], number, found) for number, each in enumerate(estimates)]
    shifts_m = depth_shifts_m([each.maps for each in shaped], [view.pose for view in views])
    return list(map(_finished, estimates, shaped, shifts_m))


def _finished(estimate: Estimate, shaped: _ShapedView, shift_m: np.ndarray) -> Estimate:
    prediction, anchored, maps, objects = shaped
    shift = anchored.depth_m.new_tensor(shift_m)
    shift = shift if anchored.measured is None else shift.masked_fill(anchored.measured, 0)
    view = finished_view(estimate.observation, prediction, replace(anchored, depth_m=anchored.depth_m + shift))
    view = replace(view, table_plane=maps.table_plane, instances=maps.instances, objects=objects)
    return replace(estimate, prediction=prediction, view=view)


def _with_shapes(estimate: Estimate, view: PosedView, number: int, found: Found) -> _ShapedView:
    prediction, anchored, to_camera = estimate.prediction, estimate.view.anchored, np.linalg.inv(view.pose)
    assert anchored
    assert prediction.object_mask is not None
    objects = [measured.object.transformed(to_camera) for _, measured in found]
    tracks = {each.id: track for each, (track, _) in zip(objects, found, strict=True)}
    sightings = {id_: view.sightings[track[number]] for id_, track in tracks.items() if number in track}
    exact = [each for each in objects if each.is_round and len(tracks[each.id]) > 1]
    ids = {sighting.instance: id_ for id_, sighting in sightings.items()}
    instances = relabelled(view.maps, to_numpy(prediction.object_mask), ids, exact)

    shapes, visible = [], []
    for each, (track, measured), box in zip(objects, found, ndimage.find_objects(instances, len(found)), strict=False):
        if not box:
            continue
        visible.append(each)
        if (is_well_seen := len(track) >= _ENOUGH_VIEWS) or each.is_round:
            rows, columns = np.nonzero(instances[box] == each.id)
            pixels, fit = (rows + box[0].start, columns + box[1].start), measured.fit._replace(solid=each)
            shift_m = each.center[2] - sightings[each.id].guess.center[2] if each.id in sightings else 0
            shapes.append(SeenShape(pixels, fit, shift_m, is_well_seen and each.is_round))

    # Where this view missed an object, its own depth is that of what lies behind.
    missed = torch.from_numpy((instances > 0) & (view.maps.instances == 0)).to(anchored.depth_m.device)
    anchored = replace(
        anchored,
        expected_error_m=anchored.expected_error_m.masked_fill(missed, _MISSED_ERROR_M),
        measured=None if anchored.measured is None else anchored.measured & ~missed,
    )
    prediction = replace(prediction, transparency=prediction.transparency.masked_fill(missed, 1))
    anchored = corrected_by_shapes(anchored, view.maps.camera, shapes)
    maps = view.maps._replace(
        instances=instances, depth_m=to_numpy(anchored.depth_m), error_m=to_numpy(anchored.expected_error_m)
    )
    return _ShapedView(prediction, anchored, maps, visible)
