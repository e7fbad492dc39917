"""Finds views that contradict each other, because something has moved or a pose is wrong."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cdpr_ros.geometry.fusion.association import Track
from cdpr_ros.geometry.fusion.views import PosedView

_SURFACE_POINTS = 1500
_MAX_FLOATING_SHARE = 0.12  # of one view's opaque surfaces that another sees as empty space
_SURE = 0.9
_SAME_SIZE = 0.3  # the largest log ratio of two lengths or diameters
_OBJECT_POINTS, _DISTANCES = 12, np.linspace(-1, 1, 9)


def contradictions(views: Sequence[PosedView]) -> np.ndarray:
    """(N, N), true for each pair of views that cannot show the same scene from their poses."""
    surfaces = np.stack([_surface_points(view) for view in views])
    floating = np.array([view.sees_past(surfaces, 0.02).mean(1) > _MAX_FLOATING_SHARE for view in views])

    found = [(number, *pair) for number, view in enumerate(views) for pair in enumerate(view.objects)]
    found = [(number, index, each) for number, index, each in found if each.confidence > _SURE]
    if not found:
        return floating | floating.T
    owners = np.array([number for number, _, _ in found])
    places = np.stack([_possible_places(views[number], index) for number, index, _ in found])
    is_absent = np.array([(view.sees_past(places, 0.0).mean(2) > 0.5).all(1) for view in views])
    sizes = np.log([(each.length_m, each.diameter_m) for _, _, each in found])

    # A model can miss an object. But if one is gone and its like is new elsewhere, it has moved or the camera has.
    moved = np.zeros_like(floating)
    for first, second in zip(*np.triu_indices(len(views), 1), strict=True):
        gone, new = sizes[is_absent[second] & (owners == first)], sizes[is_absent[first] & (owners == second)]
        moved[first, second] = (np.abs(gone[:, None] - new).max(2) < _SAME_SIZE).any()
    return floating | floating.T | moved | moved.T


def odd_ones_out(contradicts: np.ndarray) -> list[int]:
    """The views to leave out so that the others agree: each time, the one that contradicts the most."""
    left, odd = contradicts.copy(), []
    while left.any():
        odd.append(int(left.sum(1).argmax()))
        left[odd[-1]] = left[:, odd[-1]] = False
    return odd


def unmatched_share(views: Sequence[PosedView], tracks: Sequence[Track], number: int) -> float:
    """Of one view's objects that most other cameras could see, the share that none of them finds there."""
    view, alone = views[number], {track[number] for track in tracks if track.keys() == {number}}
    sure = [index for index, each in enumerate(view.objects) if each.confidence > _SURE]
    centres = view.to_scene(np.array([view.objects[index].center for index in sure]).reshape(-1, 3))
    others = [other for other in views if other is not view]
    is_shared = np.mean([other.could_see(centres) for other in others], 0) > 0.5
    # What lies on glass in every view is only a piece of an object that this view has split.
    is_piece = np.all([other.shows_glass_at(centres) | ~other.could_see(centres) for other in others], 0)
    count = np.count_nonzero(np.isin(sure, list(alone)) & is_shared & ~is_piece)
    return float(count / (is_shared.sum() + 1)) if count > 1 else 0  # one alone may be the model's mistake


def _surface_points(view: PosedView) -> np.ndarray:
    """(N, 3) in the scene, and NaN for a pixel whose depth is in doubt."""
    maps = view.maps
    pixels = tuple(np.random.default_rng(0).integers(maps.camera.size, size=(_SURFACE_POINTS, 2)).T)
    is_sure = (maps.instances[pixels] == 0) & (maps.error_m[pixels] < 0.01)
    points = view.to_scene((maps.camera.rays_at(pixels) * maps.depth_m[pixels]).T)
    return np.where(is_sure[:, None], points, view.pose[:3, 3] + np.nan)


def _possible_places(view: PosedView, index: int) -> np.ndarray:
    """(distances, N, 3): points of one object, at each distance from the camera at which it may be."""
    sighting = view.sightings[index]
    rows, columns = (
        each[np.linspace(0, len(each) - 1, _OBJECT_POINTS + 2, dtype=int)[1:-1]] for each in sighting.pixels
    )
    depth_m = view.maps.depth_m[rows, columns] + _DISTANCES[:, None] * (0.005 + 2 * sighting.distance_error_m)
    return view.to_scene(view.maps.camera.rays_at((rows, columns)).T * depth_m[..., None])
