"""Decides which anchor gives the metres, and checks it against the others."""

from __future__ import annotations

import math

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.settings import Settings
from cdpr_ros.geometry.robust import subsample
from cdpr_ros.pipeline.anchors import Anchor, DepthAnchor, DistanceAnchor, PlaneAnchor, describe_refusal

_SAME_DISTANCE = 0.04  # of the distance
_SAME_TILT_DEG = {"plane": 4, "marker": 10}  # a small marker's tilt is noisy
_WALL_DEG = 40  # a surface that is steeper than this is not meant to be the table
_ON_TABLE = {True: 0.04, False: 0.3}  # the share of readings that confirms a plane, beside a floor and otherwise
_LEAST_TABLE_HEIGHT_M = 0.25
_TALLEST_LOAD = 0.6  # of the way from the table to the camera


def choose_anchors(
    measured: dict[str, Anchor | AnchorError], camera: Camera, settings: Settings
) -> tuple[list[Anchor], list[str]]:
    """The anchors to try, in order, and the reasons why others were refused.

    Only the best one that is provided counts, and after it the user's `fallback_anchor`. Any other would change the
    cloud without the robot knowing. The others serve as checks.
    """
    refusals = [describe_refusal(kind, error) for kind, error in measured.items() if isinstance(error, AnchorError)]
    usable = {kind: anchor for kind, anchor in measured.items() if not isinstance(anchor, AnchorError)}
    first = next(iter(measured), "") if settings.anchor == "auto" else settings.anchor
    for other in usable.values() if first in usable else ():
        if conflict := _conflict(usable[first], other, camera):
            advice = (
                "correct the wrong one (for a depth camera, see depth_unit_m), or choose one with the anchor setting"
            )
            return [], [*refusals, f"the {first} anchor and the {other.kind} anchor disagree: {conflict}; {advice}"]

    anchors = [usable[kind] for kind in dict.fromkeys([first, settings.fallback_anchor]) if kind in usable]
    if not anchors and usable:
        refusals.append(f"to go on with the {next(iter(usable))} anchor in such a case, name it in fallback_anchor")
    return anchors, refusals


def _conflict(first: Anchor, other: Anchor, camera: Camera) -> str:
    """How two anchors contradict each other; empty if they do not."""
    if isinstance(first, DistanceAnchor):
        first, other = other, first
    if other is first or first.plane is None:
        return ""
    if isinstance(other, DepthAnchor):
        return _conflict(other, first, camera)
    plane = (
        np.append(first.plane[:3], -first.plane[2] * other.distance_m)
        if isinstance(other, DistanceAnchor)
        else other.plane
    )
    tilt_deg = math.degrees(math.acos(min(1, abs(first.plane[:3] @ plane[:3]))))
    is_tilted = (
        tilt_deg > max(_SAME_TILT_DEG.get(anchor.kind, 0) for anchor in (first, other)) and other.plane is not None
    )

    pixels = [
        anchor.marker_pixel for anchor in (first, other) if isinstance(anchor, PlaneAnchor) and anchor.marker_pixel
    ]
    ray = np.linalg.solve(camera.matrix, [pixels[0][1], pixels[0][0], 1]) if pixels else np.array([0.0, 0, 1])
    first_m, other_m = (-each[3] / min(each[:3] @ ray, -1e-3) for each in (first.plane, plane))
    differs = abs(first_m / other_m - 1) > _SAME_DISTANCE
    if isinstance(first, DepthAnchor):
        # Its largest plane may be a wall, the floor, or the top of whatever covers the table.
        is_floor = not is_tilted and first.plane[3] - plane[3] > _LEAST_TABLE_HEIGHT_M
        heights = _relative_heights(first, plane, camera)
        on_plane = np.mean(np.abs(heights) < _SAME_DISTANCE / 3)
        if tilt_deg > _WALL_DEG:
            is_through_table = on_plane < _ON_TABLE[True] and np.mean(heights < -0.5) > _ON_TABLE[False]
            return "the depth camera sees no table, and much that lies far below it" if is_through_table else ""
        if on_plane > _ON_TABLE[is_floor]:
            return ""
        differs = differs and not (1 - _TALLEST_LOAD) * other_m < first_m < other_m
    if is_tilted:
        return f"their tables differ by {tilt_deg:.0f} degrees"
    return f"they put the table {first_m:.3f} and {other_m:.3f} m away" if differs else ""


def _relative_heights(anchor: DepthAnchor, plane: np.ndarray, camera: Camera) -> np.ndarray:
    """Of some readings above the plane, where the camera's own height is 1."""
    depth_m, rays = subsample(anchor.depth_m.isfinite(), anchor.depth_m, camera.rays(anchor.depth_m.device))
    return plane[:3] @ rays * depth_m / plane[3] + 1
