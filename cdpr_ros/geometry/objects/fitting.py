"""Fits a shape to all that was measured of one object, in one view or in several.

Each measurement is a plane that the object touches: its support, or a plane through a camera and the outline.
So the fit finds the object's convex hull. The model's guess settles what the planes leave open.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median
from typing import NamedTuple

import numpy as np

from cdpr_ros.core.poses import circle, transform_points
from cdpr_ros.geometry.objects.sighting import Sighting
from cdpr_ros.geometry.objects.solid import Solid, frame_around
from cdpr_ros.geometry.robust import unexplained

PosedSighting = tuple[Sighting, np.ndarray]  # with the pose (4, 4) of its camera

OUTLINE_ERROR_PX = 1.5
_SUPPORT_ERROR_M = 0.001
_UPRIGHT, _SAME_DIRECTION = np.cos(np.radians([20, 5]))
_UPRIGHT_ERROR_RAD, _AXIS_ERROR_RAD = 0.01, 0.15
_HEADINGS, _HEADING_STIFFNESS = 12, 0.2  # of a lying object
_GOOD_MISFIT_PX = 1.0
_VOTE_COST, _LYING_COST = 20.0, 45.0  # large, since the tangents of one outline err together
_HEIGHTS = np.linspace(-0.5, 0.5, 7)
_STEPS, _CONVERGED_M = 8, 3e-4
_MEAN_TO_DEVIATION = 2.0  # of the errors along an outline
_SIZE_GAIN = 0.7  # from the model's expected error of a size to a deviation
_DEPTH_GAIN = 3.0  # the points of one object err together
_SLIMNESS, _BEND = 0.5, 0.06  # deviations of a radius and of its second difference, over the guessed radius


class Evidence:
    """All measurements of one object, in the frame of the poses."""

    def __init__(self, sightings: Sequence[PosedSighting]) -> None:
        self.sightings = sightings
        self.guesses = [each.guess.transformed(pose) for each, pose in sightings]
        # The model errs alike in all views, and outlines err alike in views from nearly the same direction.
        guess_errors_m = np.array([each.guess_error_m for each, _ in sightings])
        self.size_errors_m = _SIZE_GAIN * guess_errors_m * len(sightings) ** 0.5
        centre = np.mean([guess.center for guess in self.guesses], 0)
        directions = _unit(np.array([pose[:3, 3] for _, pose in sightings]) - centre)
        repeats = (directions @ directions.T > _SAME_DIRECTION).sum(1)
        self.distinct_views = round(float(np.sum(1 / repeats)), 6)

        counts, to_cameras = [len(each.is_cut) for each, _ in sightings], np.linalg.inv([pose for _, pose in sightings])
        self.planes = np.concatenate(
            [each.tangents @ pose[:3] for (each, _), pose in zip(sightings, to_cameras, strict=True)]
        )
        self.is_cut = np.concatenate([each.is_cut for each, _ in sightings])
        self.pixel_m = np.repeat([each.guess.center[2] / each.view.camera.fx for each, _ in sightings], counts)
        self.repeats = np.repeat(repeats, counts)
        self.view_of = np.repeat(np.arange(len(sightings)), counts)
        share = len(sightings)  # all views together give as many points as one does
        self.points = np.concatenate([transform_points(pose, each.points[::share]) for each, pose in sightings])
        self.point_errors_m = _DEPTH_GAIN * np.concatenate([each.point_errors_m[::share] for each, _ in sightings])
        self.up, self.support = _up_and_support(sightings, centre)
        self._whitening = [self._centre_whitening(number) for number in range(len(sightings))]

    def start(self) -> Solid:
        """The model's guesses as one cylinder, stood upright if it nearly is."""
        weights = self.size_errors_m**-2 / (self.size_errors_m**-2).sum()
        best = self.guesses[int(weights.argmax())]
        axis = _unit(weights @ [np.copysign(1, guess.axis @ best.axis) * guess.axis for guess in self.guesses])
        if self.up is not None and abs(axis @ self.up) > _UPRIGHT:
            axis = np.copysign(1, axis @ self.up) * self.up
        length_m, radius_m, is_open = weights @ [
            (guess.length_m, guess.diameter_m / 2, each.open_probability)
            for guess, (each, _) in zip(self.guesses, self.sightings, strict=True)
        ]
        centre = weights @ [guess.center for guess in self.guesses]
        return self._set_down(Solid(centre, axis, length_m, np.full(len(_HEIGHTS), radius_m), bool(is_open > 0.5)))

    def other_postures(self, start: Solid) -> Iterator[Solid]:
        """The same cylinder standing, and lying at the heading that suits the outlines best."""
        if self.up is None:
            return
        if abs(start.axis @ self.up) < _UPRIGHT:
            yield self._set_down(replace(start, axis=np.copysign(1, start.axis @ self.up) * self.up))
        planes, axes = self.planes[~self.is_cut], circle(2 * _HEADINGS)[:_HEADINGS] @ frame_around(self.up).T[:2]
        gaps_m = _reach(planes, start.center[None], axes, np.array([start.length_m]), start.radii_m[None]).T
        moves = np.column_stack([planes[:, :3], np.ones(len(planes))])  # its place and size are still rough
        axis = axes[np.square(unexplained(gaps_m, moves)).sum(0).argmin()]
        yield self._set_down(replace(start, axis=np.copysign(1, start.axis @ axis) * axis))

    def posture_cost(self, axis: np.ndarray) -> float:
        """For an axis that is far from the model's guesses, or not upright."""
        agreement = np.mean([(guess.axis @ axis) ** 2 for guess in self.guesses])
        return float(-_VOTE_COST * agreement + _LYING_COST * (self.up is not None and abs(axis @ self.up) < _UPRIGHT))

    def _set_down(self, solid: Solid) -> Solid:
        """Scaled about the cameras until it touches its support, which from far off would count as an outlier."""
        if self.support is None:
            return solid
        eye = np.mean([pose[:3, 3] for _, pose in self.sightings], 0)
        drop_m = ((solid.rings(8) - eye) @ self.support[:3]).max()
        scale = np.clip(-(self.support @ [*eye, 1]) / max(drop_m, 1e-3), 0.8, 1.25)
        return Solid(
            eye + scale * (solid.center - eye), solid.axis, scale * solid.length_m, scale * solid.radii_m, solid.is_open
        )

    def contact_errors(self, reach: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """In metres for the outlines, and in deviations for the support. `reach` is how far a shape passes planes."""
        gaps = reach(self.planes if self.support is None else np.vstack([self.planes, self.support]))
        outline, support = gaps[:, : len(self.planes)], gaps[:, len(self.planes) :]
        return np.where(self.is_cut, np.minimum(outline, 0), outline), support / _SUPPORT_ERROR_M

    def misfits_m(self, outline_m: np.ndarray) -> np.ndarray:
        """The mean of each view's outline errors. A view that merged the object with another has a large one."""
        return np.bincount(self.view_of, np.abs(outline_m)) / np.bincount(self.view_of, outline_m != 0).clip(1)

    def pose_errors(self, centres: np.ndarray, axes: np.ndarray, start_axis: np.ndarray) -> np.ndarray:
        """In deviations, for (T, 3) trial values."""
        stands = self.up is not None and abs(start_axis @ self.up) > 0.999
        errors = [(centres - guess.center) @ scale for guess, scale in zip(self.guesses, self._whitening, strict=True)]
        turn = (axes - start_axis) / (_UPRIGHT_ERROR_RAD if stands else _AXIS_ERROR_RAD)
        if self.up is not None and not stands:  # it may point anywhere along the table
            turn = _HEADING_STIFFNESS * turn + (1 - _HEADING_STIFFNESS) * np.outer(turn @ self.up, self.up)
        return np.hstack([*errors, turn])

    def size_errors(self, sizes_m: np.ndarray) -> np.ndarray:
        """In deviations, for (T, 2) trial lengths and diameters."""
        guessed_m = np.array([(guess.length_m, guess.diameter_m) for guess in self.guesses])
        return ((sizes_m[:, None] - guessed_m) / self.size_errors_m[:, None] / 1.5).reshape(len(sizes_m), -1)

    def _centre_whitening(self, number: int) -> np.ndarray:
        sighting, pose = self.sightings[number]
        along_m = sighting.distance_error_m * len(self.sightings) ** 0.5
        across_m = self.size_errors_m[number]
        return frame_around(_unit(self.guesses[number].center - pose[:3, 3])) / [across_m, across_m, along_m]


def _up_and_support(
    sightings: Sequence[PosedSighting], centre: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Up, and the plane under the object with its normal pointing down, as most of the views see them."""
    with_table = [(each, pose) for each, pose in sightings if each.view.table_plane is not None]
    if not with_table:
        return None, None
    ups = np.array([pose[:3, :3] @ np.array(each.view.table_plane)[:3] for each, pose in with_table])
    agrees = max(ups @ ups.T > _SAME_DIRECTION, key=np.sum)
    up = _unit(np.median(ups[agrees], 0))
    heights_m = [
        each.support @ np.linalg.solve(pose, [*centre, 1])
        for each, pose in compress(with_table, agrees)
        if each.support is not None
    ]
    return up, np.append(-up, up @ centre - median(heights_m)) if heights_m else None


class Fit(NamedTuple):
    solid: Solid
    error_m: float  # the standard deviation of its least certain side
    misfit_m: float  # the typical distance between its outline and the measured ones
    cost: float


class Solution(NamedTuple):
    parameters: np.ndarray
    covariance: np.ndarray
    misfit_m: float
    cost: float  # twice the negative log-likelihood


def fit_solid(evidence: Evidence) -> Fit:
    """The model often mistakes a posture. So where its guess fits the outlines badly, the others are tried too."""
    fits = [_fit_from(start := evidence.start(), evidence)]
    if fits[0].misfit_m > _GOOD_MISFIT_PX * evidence.pixel_m.mean():
        fits += [_fit_from(other, evidence) for other in evidence.other_postures(start)]
    return min(fits, key=lambda fit: fit.cost + evidence.posture_cost(fit.solid.axis))


def _fit_from(start: Solid, evidence: Evidence) -> Fit:
    sideways, radius_m = start.rotation.T[:2], start.diameter_m / 2

    def unpacked(trials: np.ndarray) -> tuple[np.ndarray, ...]:
        tilts = trials[:, 3:5] / start.length_m  # so that all parameters are metres
        return trials[:, :3], _unit(start.axis + tilts @ sideways), trials[:, 5], trials[:, 6:]

    def errors(trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres, axes, lengths, radii = unpacked(trials)
        outline_m, support = evidence.contact_errors(lambda planes: _reach(planes, centres, axes, lengths, radii))
        size = evidence.size_errors(np.column_stack([lengths, 2 * _soft_maximum(radii.T)]))
        slimness, bend = (radii / radius_m - 1) / _SLIMNESS, np.diff(radii, 2) / radius_m / _BEND
        pose = evidence.pose_errors(centres, axes, start.axis)
        surface = _surface_gaps(evidence.points, centres, axes, lengths, radii, start.is_open) / evidence.point_errors_m
        return outline_m, np.hstack([support, pose, size, surface, slimness, bend])

    initial = np.concatenate([start.center, [0, 0, start.length_m], start.radii_m])
    best, covariance, misfit_m, cost = solve(errors, initial, evidence)
    centre, axis, length_m, radii_m = (values[0] for values in unpacked(best[None]))
    solid = Solid(centre, axis, max(float(length_m), 0.002), radii_m.clip(0.001), start.is_open)
    return Fit(solid, _side_error_m(solid, covariance), misfit_m, cost)


def solve(
    errors: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], start: np.ndarray, evidence: Evidence
) -> Solution:
    """Gauss-Newton with Cauchy weights, for parameters in metres.

    `errors` takes (T, P) trial parameters, and returns the outlines' errors in metres and all others in deviations.
    An outline that fits badly, as that of a box does, counts for less.
    """
    best, step_m = start, 1e-5
    nudges = np.vstack([np.zeros(len(start)), step_m * np.eye(len(start))])
    for _ in range(_STEPS):
        outline_m, others = errors(best + nudges)
        misfits_m = evidence.misfits_m(outline_m[0])
        outline_error_m = np.hypot(
            OUTLINE_ERROR_PX * evidence.pixel_m, _MEAN_TO_DEVIATION * misfits_m[evidence.view_of]
        )
        outline_error_m *= evidence.repeats**0.5
        deviations = np.hstack([outline_m / outline_error_m, others])
        jacobian = (deviations[1:] - deviations[0]) / step_m
        weighted = jacobian / (1 + np.square(deviations[0] / 2))
        covariance = np.linalg.inv(weighted @ jacobian.T + 1e-3 * np.eye(len(start)))
        change = covariance @ weighted @ deviations[0]
        best = best - change
        if np.abs(change).max() < _CONVERGED_M:
            break
    cost = 4 * np.log1p(np.square(deviations[0] / 2)).sum() + 2 * np.log(outline_error_m[~evidence.is_cut]).sum()
    return Solution(best, covariance, float(median(misfits_m)), float(cost))


def _reach(
    planes: np.ndarray, centres: np.ndarray, axes: np.ndarray, lengths: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """(T, N): how far each trial solid passes each plane."""
    cosines = axes @ planes[:, :3].T
    sines = np.sqrt(np.maximum(1 - cosines**2, 1e-4))
    rings = _HEIGHTS[:, None, None] * (cosines * lengths[:, None]) + radii.T[..., None] * sines
    return centres @ planes[:, :3].T + planes[:, 3] + _soft_maximum(rings)


def _surface_gaps(
    points: np.ndarray, centres: np.ndarray, axes: np.ndarray, lengths: np.ndarray, radii: np.ndarray, is_open: bool
) -> np.ndarray:
    """(T, N): roughly how far each point is outside each trial solid, or inside it if negative."""
    along = axes @ points.T - (axes * centres).sum(1, keepdims=True)
    distance2 = np.square(points).sum(1) - 2 * centres @ points.T + np.square(centres).sum(1, keepdims=True)
    # The trials' profiles are laid end to end, so that one call interpolates them all.
    places = ((along / lengths[:, None]).clip(-0.5, 0.5) + 0.5) * (len(_HEIGHTS) - 1)
    stations = np.arange(radii.size).reshape(radii.shape)
    profile = np.interp(places + stations[:, :1], stations.ravel(), radii.ravel())
    side = np.sqrt(np.maximum(distance2 - along**2, 0)) - profile
    bottom, top = -along - lengths[:, None] / 2, along - lengths[:, None] / 2
    return np.maximum(np.maximum(side, bottom), np.where(is_open & (top < 0), -np.inf, top))


def _soft_maximum(values_m: np.ndarray) -> np.ndarray:
    """Over the first axis. Along the side of a cylinder all rings touch a plane at once, and all must answer to it."""
    weights = np.exp((values_m - values_m.max(0)) / 3e-4)
    return (weights * values_m).sum(0) / weights.sum(0)


def _side_error_m(solid: Solid, covariance: np.ndarray) -> float:
    ends = np.zeros((2, len(covariance)))
    ends[:, :3], ends[:, 5] = solid.axis, [0.5, -0.5]
    sideways, widest = solid.rotation.T[:2], 6 + solid.radii_m.argmax()
    across = np.linalg.eigvalsh(sideways @ covariance[:3, :3] @ sideways.T + covariance[3:5, 3:5] / 4).max()
    return float(np.sqrt(max(np.diag(ends @ covariance @ ends.T).max(), across + covariance[widest, widest])))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.square(vectors).sum(-1, keepdims=True))
