"""What one view measures of each object: planes that touch it, and the model's guess at its size and place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.poses import circle
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.resampling import values_at
from cdpr_ros.geometry.objects.solid import Solid
from cdpr_ros.geometry.robust import weighted_mode
from cdpr_ros.geometry.surfaces import height_above

_DIRECTIONS = circle(32)
_LONGEST_EDGES = 4
_OUTLINE_OFFSET_PX = 0.3  # from the centre of an object's outermost pixel
_VOTERS, _SURFACE_POINTS = 400, 48
_HIDING_STEP_M = 0.012  # a neighbour that is this much nearer may hide a part of the object
_SURROUNDING_M, _ON_SUPPORT_M = 0.02, 0.008
_TABLE_ODDS = 5.0  # that an object stands on the table, and not on something else beside it


class LabelledView(NamedTuple):
    """The maps of one view that objects are measured in."""

    camera: Camera
    instances: np.ndarray  # (H, W)
    depth_m: np.ndarray  # (H, W)
    error_m: np.ndarray  # (H, W), the expected error of the depth
    table_plane: np.ndarray | None  # with a unit normal that points up
    reliability: float = 1.0  # the probability that the anchor is right
    anchor_error_m: float = 0.0  # which no fit to this view can remove


@dataclass(frozen=True, eq=False)
class Sighting:
    """One object in one view, in that view's optical frame."""

    view: LabelledView
    instance: int
    pixels: tuple[np.ndarray, np.ndarray]  # rows and columns
    tangents: np.ndarray  # (N, 3), the outward normals of planes through the camera that touch the object's outline
    is_cut: np.ndarray  # (N,), the object may reach beyond this plane, behind something or outside the image
    rays: np.ndarray  # (M, 3), through some of its pixels
    normals: np.ndarray  # (M, 3), the model's at those pixels
    points: np.ndarray  # (M, 3), from the model's depth
    point_errors_m: np.ndarray  # (M,)
    guess: Solid  # the model's bounding cylinder
    guess_error_m: float  # of its size, and of its centre across the line of sight
    distance_error_m: float  # of its centre along the line of sight
    open_probability: float
    confidence: float  # that it is a transparent object
    support: np.ndarray | None  # the plane that it seems to rest on, with a unit normal that points up


def sight_objects(view: LabelledView, prediction: Prediction) -> list[Sighting]:
    boxes = ndimage.find_objects(view.instances)
    return [_sight(view, prediction, instance, box) for instance, box in enumerate(boxes, 1) if box]


def _sight(view: LabelledView, prediction: Prediction, instance: int, box: tuple[slice, slice]) -> Sighting:
    rows, columns = np.nonzero(view.instances[box] == instance)
    pixels = rows + box[0].start, columns + box[1].start
    voters = tuple(each[:: 1 + len(each) // _VOTERS] for each in pixels)
    assert prediction.object_outline is not None
    maps = view.camera.rays(), prediction.normals, prediction.glassware, prediction.object_outline, *prediction.votes
    rays, normals, objectness, outline, offsets, axes, sizes, opens = (
        values.astype(float) for values in values_at(maps, voters, view.camera.size)
    )
    depth_m, weights = view.depth_m[voters], (1.01 - outline) ** 4 / sizes[2] ** 2
    weights /= weights.sum()
    centres = (rays + offsets) * depth_m
    centre = np.append((centres[:2] / centres[2]) @ weights, 1) * _weighted_median(centres[2], weights)
    length_m, diameter_m, error_m = np.exp(np.log(sizes) @ weights) * centre[2]
    open_probability = opens @ weights
    axis = np.linalg.eigh((axes * weights) @ axes.T)[1][:, -1]
    axis *= np.copysign(1, axis @ axes @ weights)

    guess = Solid(centre, axis, length_m, np.full(2, diameter_m / 2), bool(open_probability > 0.5))
    distance_error_m = np.hypot(error_m, np.median(view.error_m[voters]))
    reach = round(_SURROUNDING_M * view.camera.fx / centre[2]) + 3
    around = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in box)
    support = _support(view, guess, around, distance_error_m)
    samples = np.linspace(0, len(depth_m) - 1, _SURFACE_POINTS + 2, dtype=int)[1:-1]
    tangents, is_cut = _tangents(view, instance, around, centre[2], support)
    return Sighting(
        view=view,
        instance=instance,
        pixels=pixels,
        tangents=tangents,
        is_cut=is_cut,
        rays=rays.T[samples],
        normals=normals.T[samples],
        points=(rays * depth_m).T[samples],
        point_errors_m=view.error_m[voters][samples],
        guess=guess,
        guess_error_m=error_m,
        distance_error_m=distance_error_m,
        open_probability=open_probability,
        confidence=objectness.mean(),
        support=support,
    )


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    return float(np.interp(0.5, weights[order].cumsum(), values[order]))


def _tangents(
    view: LabelledView, instance: int, around: tuple[slice, ...], centre_m: float, support: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    camera, mask, corner = view.camera, view.instances[around] == instance, np.array([around[1].start, around[0].start])
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(outlines)).reshape(-1, 2) + corner
    # A straight side shows only in the one direction that is square to it.
    edges = np.roll(hull, -1, 0) - hull
    lengths = np.hypot(*edges.T)
    longest = lengths.argsort()[-_LONGEST_EDGES:]
    directions = np.vstack([_DIRECTIONS, edges[longest, ::-1] * [1, -1] / lengths[longest, None].clip(1)])
    reach = hull @ directions.T
    tangents = np.column_stack([directions, -reach.max(0) - _OUTLINE_OFFSET_PX]) @ camera.matrix
    at_border = ((hull < 2) | (hull > np.array([camera.width, camera.height]) - 3)).any(1)
    is_cut = at_border | _is_hidden(view, instance, hull, centre_m, support)
    touches = reach > reach.max(0) - 1e-6  # a straight side has two ends, and either may be hidden
    return tangents / np.linalg.norm(tangents, axis=1, keepdims=True), is_cut @ touches


def _is_hidden(
    view: LabelledView, instance: int, outline: np.ndarray, centre_m: float, support: np.ndarray | None
) -> np.ndarray:
    """Whether the object may go on behind something else at each of the (N, 2) pixels of its `outline`."""
    (x, y), steps = outline.T[..., None, None], np.arange(-5, 6)
    patches = (y + steps[:, None]).clip(0, view.camera.height - 1), (x + steps).clip(0, view.camera.width - 1)
    instances, depth_m = view.instances[patches], view.depth_m[patches]
    is_own, near, nearer = instances == instance, np.s_[:, 1:-1, 1:-1], np.s_[:, 2:-2, 2:-2]
    # Just beside an outline the depth is a blend of both sides, and says little.
    is_other = ~ndimage.maximum_filter(is_own, (1, 3, 3))
    if support is not None:  # what it stands on hides nothing, even if the model has put the object too far away
        heights_m = height_above(support, view.camera.rays_at(patches), depth_m)
        is_other &= (instances > 0) | ~(heights_m < _ON_SUPPORT_M)
    own_m = np.where(is_own, depth_m, np.inf)[nearer].min((1, 2))
    others_m = np.where(is_other, np.fmax(depth_m, 0), np.inf)[near].min((1, 2))
    meets_glass = (is_other & (instances > 0))[nearer].any((1, 2))
    return others_m < np.where(meets_glass, np.maximum(own_m, centre_m), own_m - _HIDING_STEP_M)


def _support(view: LabelledView, guess: Solid, around: tuple[slice, ...], error_m: float) -> np.ndarray | None:
    """The level of the opaque surface around the object that best suits where the model expects its lowest point."""
    if view.table_plane is None:
        return None
    up = view.table_plane[:3]
    sparse = tuple(slice(side.start, side.stop, 2 + (side.stop - side.start) // 100) for side in around)
    is_opaque = (view.instances[sparse] == 0) & np.isfinite(view.depth_m[sparse])
    points = (view.camera.rays_at(sparse) * view.depth_m[sparse])[:, is_opaque].T
    offsets = points - guess.center
    along = abs(guess.axis @ up)
    radius_m, half_m = guess.diameter_m / 2, guess.length_m / 2
    lowest_m = -half_m * along - radius_m * np.sqrt(max(0, 1 - along**2))
    heights_m = offsets @ up
    footprint_m = radius_m + half_m * np.sqrt(max(0, 1 - along**2)) + _SURROUNDING_M
    weights = np.exp(-(np.square(offsets).sum(1) - heights_m**2) / footprint_m**2)
    weights *= np.exp(-0.5 * np.square((heights_m - lowest_m) / (1.5 * error_m + 0.003)))
    if np.count_nonzero(is_near := weights > 0.02) < 5:
        return None
    weights[np.abs(points @ up + view.table_plane[3]) < _ON_SUPPORT_M] *= _TABLE_ODDS
    return np.append(up, -up @ guess.center - weighted_mode(heights_m[is_near], weights[is_near], 0.004))
