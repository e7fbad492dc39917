"""From the sightings of one object to its shape and margin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from cdpr_ros.core.poses import untransform_points
from cdpr_ros.geometry.objects.fitting import Evidence, Fit, PosedSighting, fit_solid
from cdpr_ros.geometry.objects.parts import KnownPart, recognise
from cdpr_ros.geometry.objects.solid import PROFILE_STEPS, Solid, TransparentObject

# Fitted to the 95% quantile of the overhang on rendered cells.
_LEAST_MARGIN_M, _MISFIT_GAIN, _GUESS_GAIN = 0.005, 11.0, 1.5
_FIT_GAIN, _MATCH_GAIN = 3.0, 35.0  # across views, a fit's error also shows a wrong match
TOO_FEW_VIEWS = 2  # for outlines alone to show a shape
_USEFUL_VIEWS = 4  # what these all miss, further views miss too
_ROUND_MISFIT = 0.012  # of the diameter, beyond half a pixel
_ROUND_NORMALS = np.cos(np.radians(18))
_FLAT_TOP_GAIN, _FLAT_TOP_POINTS = 0.1, 6  # in the mean cosine, as if so many more points in the opening had no gain
_DOUBTFUL_ANCHOR_ERROR = 0.1  # of the distance
_SHRINKINGS = np.linspace(1, 0.08, 24)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class Measured(NamedTuple):
    object: TransparentObject
    fit: Fit  # its solid is the surface that the cameras see
    distinct_views: float  # those from nearly the same direction count as one


def measure_object(id_: int, sightings: Sequence[PosedSighting], parts: Sequence[KnownPart] = ()) -> Measured:
    """In the frame of the sightings' poses."""
    evidence = Evidence(sightings)
    free = fit_solid(evidence)
    if known := recognise(evidence, free, parts):
        part, fit = known
        # It may be a stranger that only looks like the part, so the margin also covers the free fit.
        name, margin_m = part.name, _margin_m(fit, evidence) + _overhang_m(fit.solid, free.solid)
    else:
        fit = free._replace(solid=_carved(free.solid, sightings))
        name, margin_m = "", _margin_m(fit, evidence)
    surface, cosines = _visible_surface(fit.solid, sightings)
    is_round = part.is_round if known else _is_round(fit, evidence, cosines)
    confidence = float(np.mean([each.confidence for each, _ in sightings]))
    found = TransparentObject(
        **asdict(fit.solid), id=id_, margin_m=margin_m, confidence=confidence, is_round=is_round, name=name
    )
    return Measured(found, fit._replace(solid=surface), evidence.distinct_views)


def _overhang_m(solid: Solid, other: Solid) -> float:
    return max(0, float(solid.overhang_m(other.rings(8)).max()))


def _margin_m(fit: Fit, evidence: Evidence) -> float:
    """For the errors of the masks, of the fit and of the anchor."""
    views, sightings = min(evidence.distinct_views, _USEFUL_VIEWS), [each for each, _ in evidence.sightings]
    # Where the model's own guess sticks out of the fit, a part of the object may be missing from the mask.
    overhang_m = median(_overhang_m(fit.solid, guess) for guess in evidence.guesses)
    mask_m = (_LEAST_MARGIN_M + _MISFIT_GAIN * fit.misfit_m + _GUESS_GAIN * overhang_m) / views**2
    fit_m = (_FIT_GAIN + _MATCH_GAIN * (1 - 1 / views)) * fit.error_m / views
    # An anchor that may be wrong moves the whole object, in proportion to its distance.
    doubts_m = [(1 - each.view.reliability) * each.guess.center[2] for each in sightings]
    anchor_m = _DOUBTFUL_ANCHOR_ERROR * np.mean(doubts_m) + min(each.view.anchor_error_m for each in sightings)
    return float(mask_m + fit_m + anchor_m)


def _is_round(fit: Fit, evidence: Evidence, normal_cosines: np.ndarray) -> bool:
    fits_outline = fit.misfit_m < _ROUND_MISFIT * fit.solid.diameter_m + 0.5 * evidence.pixel_m.mean()
    if fits_outline and evidence.distinct_views > TOO_FEW_VIEWS:
        return True
    return bool(np.median(normal_cosines) > _ROUND_NORMALS)


def _visible_surface(solid: Solid, sightings: Sequence[PosedSighting]) -> tuple[Solid, np.ndarray]:
    """With its `_normal_cosines`. An open vessel shows a flat top if it is full or upside down.

    The two look alike, so the object itself still counts as open.
    """
    cosines = _normal_cosines(solid, sightings)
    if solid.is_open and len(sightings) > 1:  # one view alone gains nothing by it
        flat_cosines = _normal_cosines(closed := replace(solid, is_open=False), sightings)
        gains = flat_cosines - cosines
        if gains.sum() > _FLAT_TOP_GAIN * (np.count_nonzero(gains) + _FLAT_TOP_POINTS):
            return closed, flat_cosines
    return solid, cosines


def _normal_cosines(solid: Solid, sightings: Sequence[PosedSighting]) -> np.ndarray:
    """Between its surface and the model's normals. From the side, a box has a cylinder's outline, but flat faces."""
    cosines = []
    for sighting, pose in sightings:
        seen = solid.transformed(np.linalg.inv(pose))
        hits_m = seen.first_hits(sighting.rays.T)
        is_hit = np.isfinite(hits_m)
        normals = seen.normals_at(sighting.rays * np.where(is_hit, hits_m, 1)[:, None])
        cosines += [is_hit * (normals * sighting.normals).sum(1)]
    return np.concatenate(cosines)


def _carved(hull: Solid, sightings: Sequence[PosedSighting]) -> Solid:
    """The fit is convex. This finds necks and stems: each ring shrinks until it is inside the outlines."""
    solid = replace(hull, radii_m=_convex_profile(hull.radii_m))
    rings = solid.rings(12)
    middles = rings.mean(1, keepdims=True)
    points = middles + _SHRINKINGS[:, None, None, None] * (rings - middles)
    largest = []
    for sighting, pose in sightings:
        view = sighting.view
        seen = untransform_points(pose, points)
        rows, columns, in_view = view.camera.pixels_of(seen)
        near = cv2.dilate((view.instances == sighting.instance).view(np.uint8), _CROSS)
        is_free = in_view & (view.depth_m[rows, columns] > seen[..., 2]) & (near[rows, columns] == 0)
        largest.append(np.where(is_free.any(2), 0, _SHRINKINGS[:, None]).max(0))
    shares = np.quantile(largest, 0.34, axis=0)  # a third of the views may have missed a part
    radii_m = solid.radii_m * np.where((shares > 0) & (shares < 0.9), shares - 0.03, 1)
    if radii_m.max() < 0.9 * hull.radii_m.max():  # the outlines deny even its widest ring, so they cannot be trusted
        return solid
    return replace(solid, radii_m=radii_m * hull.radii_m.max() / radii_m.max())


def _convex_profile(radii_m: np.ndarray) -> np.ndarray:
    """A ring that touches no plane says nothing, so the profile is bridged over it."""
    profile = (_chords(len(radii_m)) @ radii_m).max(1)
    return profile * radii_m.max() / profile.max()


@cache
def _chords(count: int) -> np.ndarray:
    """(PROFILE_STEPS, pairs, count): the weights that give each pair of rings' chord, at each step that it spans."""
    first, last = np.triu_indices(count, 1)
    share = ((np.linspace(0, count - 1, PROFILE_STEPS)[:, None] - first) / (last - first))[..., None]
    return ((1 - share) * np.eye(count)[first] + share * np.eye(count)[last]) * ((share >= 0) & (share <= 1))
