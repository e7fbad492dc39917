"""Corrects one view of a scan with the objects that all views measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from cdpr_ros.core.device import to_numpy
from cdpr_ros.geometry.fusion.relabelling import relabelled
from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.correction import SeenShape, corrected_by_shapes
from cdpr_ros.geometry.objects.measuring import Measured
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.metric_view import finished_view

_MISSED_ERROR_M = 1.0  # so large that the shape alone decides


def corrected_estimate(
    estimate: Estimate, view: PosedView, found: Sequence[tuple[int | None, int, Measured]]
) -> Estimate:
    """`found` has, for each object: the index of its sighting in this view, how many views saw it, and its shape."""
    prediction, anchored, to_camera = estimate.prediction, estimate.view.anchored, np.linalg.inv(view.pose)
    assert anchored
    assert prediction.object_mask is not None
    objects = [measured.object.transformed(to_camera) for _, _, measured in found]
    sightings = {
        each.id: view.sightings[index] for each, (index, _, _) in zip(objects, found, strict=True) if index is not None
    }
    exact = [each for each, (_, count, _) in zip(objects, found, strict=True) if each.is_round and count > 1]
    ids = {sighting.instance: id_ for id_, sighting in sightings.items()}
    instances = relabelled(view.maps, to_numpy(prediction.object_mask), ids, exact)

    shapes, visible = [], []
    for each, (_, _, measured), box in zip(objects, found, ndimage.find_objects(instances, len(found)), strict=False):
        if box:
            rows, columns = np.nonzero(instances[box] == each.id)
            shift_m = each.center[2] - sightings[each.id].guess.center[2] if each.id in sightings else 0
            shapes.append(
                SeenShape((rows + box[0].start, columns + box[1].start), measured.fit._replace(solid=each), shift_m)
            )
            visible.append(each)

    # Where this view missed an object, its own depth is that of what lies behind.
    missed = torch.from_numpy((instances > 0) & (view.maps.instances == 0)).to(anchored.depth_m.device)
    anchored = replace(
        anchored,
        expected_error_m=anchored.expected_error_m.masked_fill(missed, _MISSED_ERROR_M),
        measured=None if anchored.measured is None else anchored.measured & ~missed,
    )
    prediction = replace(prediction, transparency=prediction.transparency.masked_fill(missed, 1))
    metric = finished_view(estimate.observation, prediction, corrected_by_shapes(anchored, view.maps.camera, shapes))
    return replace(
        estimate,
        prediction=prediction,
        view=replace(metric, table_plane=view.maps.table_plane, instances=instances, objects=visible),
    )
