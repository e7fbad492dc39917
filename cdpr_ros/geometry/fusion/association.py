"""Decides which sightings in different views are the same object."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.fitting import PosedSighting
from cdpr_ros.geometry.objects.solid import Solid

Track = dict[int, int]  # for each view that sees one object, the index of its sighting there

_GATE = 16.0  # squared deviations
_POSE_ERROR_M = 0.004
_MASK_FAULT_M = 0.025


def associate(views: Sequence[PosedView]) -> list[Track]:
    """The objects that most views see come first."""
    estimates = [[_estimate(view, index) for index in range(len(view.objects))] for view in views]
    tracks: list[Track] = []
    # In the second round each view is matched against all others, and not only against those before it.
    for number in [*range(len(views))] * 2:
        tracks = [rest for track in tracks if (rest := {view: track[view] for view in track if view != number})]
        known = [_combined([estimates[view][index] for view, index in track.items()]) for track in tracks]
        costs = _squared_deviations(estimates[number], known).clip(max=_GATE) - 0.01 * np.array(list(map(len, tracks)))
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        matches = {index: tracks[track] for index, track in pairs if costs[index, track] < _GATE - 1}
        for index in range(len(estimates[number])):
            if index in matches:
                matches[index][number] = index
            else:
                tracks.append({number: index})
    return sorted(tracks, key=len, reverse=True)


def sightings_of(track: Track, views: Sequence[PosedView]) -> list[PosedSighting]:
    return [(views[number].sightings[index], views[number].pose) for number, index in track.items()]


def is_ghost(solid: Solid, track: Track, views: Sequence[PosedView], stronger: Sequence[tuple[Track, Solid]]) -> bool:
    """Whether it only repeats `stronger` objects, or more views show its place empty than show it."""
    # What two views show beside another object is an object of its own, such as a tube in a beaker.
    rings = solid.rings(8)
    inside = [
        other.overhang_m(rings) < _POSE_ERROR_M for seen, other in stronger if len(seen.keys() & track.keys()) < 2
    ]
    if inside and np.any(inside, 0).mean() > 0.5:
        return True
    return sum(view.sees_past(solid.rings(4)).mean() > 0.6 for view in views) > len(track)


def _estimate(view: PosedView, index: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre, length and diameter (5,), and their covariance."""
    found, sighting = view.objects[index].transformed(view.pose), view.sightings[index]
    ray = found.center - view.pose[:3, 3]
    doubt_m = _MASK_FAULT_M + 2 * sighting.guess_error_m  # a margin is wider, and would hide a wrong pose
    across_m = np.hypot(_POSE_ERROR_M, 0.1 * found.diameter_m) + 0.3 * sighting.guess_error_m
    size_errors_m = 0.15 * np.array([found.length_m, found.diameter_m]) + [0.4 * doubt_m, across_m]
    covariance = np.diag([*[across_m] * 3, *size_errors_m]) ** 2
    covariance[:3, :3] += np.outer(ray, ray) / (ray @ ray) * (0.3 * doubt_m) ** 2
    return np.append(found.center, [found.length_m, found.diameter_m]), covariance


def _combined(estimates: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The views' errors are not independent, so the covariance stays that of a typical one."""
    means, covariances = map(np.array, zip(*estimates, strict=True))
    information = np.linalg.inv(covariances)
    covariance = np.linalg.inv(information.mean(0))
    return covariance @ (information @ means[..., None]).mean(0)[:, 0], covariance


def _squared_deviations(*sides: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    if not all(sides):
        return np.zeros([len(side) for side in sides])
    (means, covariances), (others, other_covariances) = (map(np.array, zip(*side, strict=True)) for side in sides)
    gaps = (means[:, None] - others)[..., None]
    return (gaps * np.linalg.solve(covariances[:, None] + other_covariances, gaps)).sum((2, 3))
