"""Draws the objects of a scan back into one of its views. Their solids are in that view's optical frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from cdpr_ros.core.camera import Camera
from cdpr_ros.geometry.objects.instances import LEAST_AREA, nearest_labels, renumbered
from cdpr_ros.geometry.objects.sighting import LabelledView
from cdpr_ros.geometry.objects.solid import Solid, TransparentObject

_LEAST_SHARE = 0.15  # of an instance, or of the object that claims a part of it
_SEEN_PAST_M = 0.012
_LEAST_PROBABILITY = 0.1

Box = tuple[slice, slice]


def regrouped(maps: LabelledView, ids: Mapping[int, int], objects: Sequence[TransparentObject]) -> np.ndarray:
    """The instance image with the scan's `ids` in place of the view's own.

    Where the view merged `objects` into one instance, they share it out. Where it split one, the pieces are joined.
    An instance whose id is none of theirs is an object of its own, and stays.
    """
    labels = renumbered(maps.instances, ids)
    boxes = [_box(each, maps.camera) for each in objects]
    for instance, box in enumerate(ndimage.find_objects(maps.instances), 1):
        near = [each for each, other in zip(objects, boxes, strict=True) if box and _overlap(box, other)]
        own = ids.get(instance, 0)
        if any(each.id != own for each in near) and own in (0, *(each.id for each in objects)):
            mask = maps.instances[box] == instance
            labels[box][mask] = _shared_out(mask, maps.camera.rays_at(box)[:, mask], own, near, maps.camera)
    return labels * (np.bincount(labels.ravel()) >= LEAST_AREA * labels.size)[labels]


def _shared_out(
    mask: np.ndarray, rays: np.ndarray, own: int, objects: Sequence[TransparentObject], camera: Camera
) -> np.ndarray | int:
    """A label for each pixel of `mask`. Another object gets a part only if it explains what the `own` one does not."""
    ids, hits_m = np.array([each.id for each in objects]), np.array([each.first_hits(rays) for each in objects])
    areas = [each.length_m * each.diameter_m * (camera.fx / each.center[2]) ** 2 for each in objects]
    is_hit = np.isfinite(hits_m)
    claims = (is_hit & ~is_hit[ids == own].any(0)).sum(1) > _LEAST_SHARE * np.minimum(areas, mask.sum())
    if not claims.any():
        return own
    hits_m[~claims & (ids != own)] = np.inf
    cores = np.zeros(mask.shape, np.uint16)
    cores[mask] = ids[hits_m.argmin(0)] * np.isfinite(hits_m).any(0)
    return nearest_labels(cores, mask)[0]


def with_missed_glass(maps: LabelledView, probability: np.ndarray, exact: Sequence[TransparentObject]) -> np.ndarray:
    """The instance image, with what the view missed of the `exact` objects. `probability` (H, W) is the model's."""
    labels, nearest_m = maps.instances.copy(), np.where((maps.instances > 0) | np.isnan(maps.depth_m), 0, np.inf)
    for found in exact:
        box = _box(found, maps.camera)
        hits_m = found.first_hits(maps.camera.rays_at(box).reshape(3, -1)).reshape(labels[box].shape)
        is_seen_past = maps.depth_m[box] > hits_m + _SEEN_PAST_M
        is_missed = found.id not in maps.instances[box]  # then this view's probabilities say nothing about the outline
        is_visible = (probability[box] > 0.5) | (is_seen_past & (is_missed | (probability[box] > _LEAST_PROBABILITY)))
        is_front = is_visible & (hits_m < nearest_m[box])
        labels[box][is_front], nearest_m[box][is_front] = found.id, hits_m[is_front]
    return labels


def _box(solid: Solid, camera: Camera) -> Box:
    rows, columns, _ = camera.pixels_of(solid.rings())
    return slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def _overlap(first: Box, second: Box) -> bool:
    return all(one.start < other.stop and other.start < one.stop for one, other in zip(first, second, strict=True))
