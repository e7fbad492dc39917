"""Measures each object of a scan from all the views that show it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdpr_ros.core.prediction import Prediction
from cdpr_ros.geometry.fusion.association import Track, associate, is_ghost, sightings_of
from cdpr_ros.geometry.fusion.relabelling import regrouped
from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.measuring import Measured, measure_object
from cdpr_ros.geometry.objects.parts import KnownPart
from cdpr_ros.geometry.objects.sighting import LabelledView, Sighting, sight_objects
from cdpr_ros.geometry.objects.solid import TransparentObject

Matched = list[tuple[Track, TransparentObject]]


class RegroupedView(NamedTuple):
    """A view whose instances are the scan's objects."""

    pose: np.ndarray
    maps: LabelledView
    sightings: dict[int, Sighting]  # by id


def measure_scene(
    views: Sequence[PosedView], predictions: Sequence[Prediction], parts: Sequence[KnownPart]
) -> tuple[list[RegroupedView], list[Measured]]:
    """One view often merges glass with the glass behind it. So first shapes mend the instances, for a second fit."""
    matched = _matched(views)
    mended = [_regrouped(view, number, predictions[number], matched) for number, view in enumerate(views)]
    ids = sorted({id_ for view in mended for id_ in view.sightings})
    sightings = {id_: [(view.sightings[id_], view.pose) for view in mended if id_ in view.sightings] for id_ in ids}
    return mended, [measure_object(id_, sightings[id_], parts) for id_ in ids]


def _matched(views: Sequence[PosedView]) -> Matched:
    matched: Matched = []
    for track in associate(views):
        found = measure_object(len(matched) + 1, sightings_of(track, views)).object
        if not is_ghost(found, track, views, matched):
            matched.append((track, found))
    return matched


def _regrouped(view: PosedView, number: int, prediction: Prediction, matched: Matched) -> RegroupedView:
    ids = {view.sightings[track[number]].instance: each.id for track, each in matched if number in track}
    confirmed = [each.transformed(np.linalg.inv(view.pose)) for track, each in matched if len(track) > 1]
    maps = view.maps._replace(instances=regrouped(view.maps, ids, confirmed))
    return RegroupedView(view.pose, maps, {each.instance: each for each in sight_objects(maps, prediction)})
