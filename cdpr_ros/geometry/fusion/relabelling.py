"""Draws the objects of a scan back into one of its views."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.geometry.objects.sighting import LabelledView
from cdpr_ros.geometry.objects.solid import Solid, TransparentObject

_SEEN_PAST_M = 0.012
_LEAST_PROBABILITY = 0.1


def relabelled(
    maps: LabelledView, probability: np.ndarray, ids: Mapping[int, int], exact: Sequence[TransparentObject]
) -> np.ndarray:
    """The instance image with the scan's `ids` in place of the view's own.

    The `exact` objects, in the optical frame, also say which of them is in front, and add glass that the view missed.
    `probability` (H, W) is the model's, of a transparent object.
    """
    renumbered = np.array([ids.get(instance, 0) for instance in range(maps.instances.max() + 1)], np.uint16)
    labels = renumbered[maps.instances]
    may_change = np.isin(labels, [0, *(each.id for each in exact)])
    nearest_m = np.full(labels.shape, np.inf, np.float32)
    for found in exact:
        box = _box(found, maps.camera)
        hits_m = found.first_hits(maps.camera.rays_at(box).reshape(3, -1)).reshape(labels[box].shape)
        is_seen_past = maps.depth_m[box] > hits_m + _SEEN_PAST_M
        is_missed = found.id not in ids.values()  # then this view's probabilities say nothing about the outline
        is_visible = (probability[box] > 0.5) | (is_seen_past & (is_missed | (probability[box] > _LEAST_PROBABILITY)))
        is_front = is_visible & may_change[box] & (hits_m < nearest_m[box])
        labels[box][is_front], nearest_m[box][is_front] = found.id, hits_m[is_front]
    return labels


def _box(solid: Solid, camera: Camera) -> tuple[slice, slice]:
    rows, columns, _ = camera.pixels_of(solid.rings())
    return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
