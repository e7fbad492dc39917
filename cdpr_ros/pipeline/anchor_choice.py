"""Decides which anchor gives the metres, and checks it against the others."""

from __future__ import annotations

import math

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.settings import Settings
from cdpr_ros.geometry.robust import subsample
from cdpr_ros.geometry.surfaces import height_above
from cdpr_ros.pipeline.anchors import KINDS, Anchor, DepthAnchor, DistanceAnchor, PlaneAnchor, describe_refusal

_SAME_DISTANCE = 0.04  # of the distance
_SAME_TILT_DEG = {"plane": 4, "marker": 10}  # a small marker's tilt is noisy
_WALL_DEG = 40  # a surface that is steeper than this is not meant to be the table
_FEW_READINGS, _MANY_READINGS = 0.04, 0.3  # of all readings
_LEAST_TABLE_HEIGHT_M = 0.25
_TALLEST_LOAD = 0.6  # of the way from the table to the camera
_ADVICE = "correct the wrong one (for a depth camera, see depth_unit_m), or choose one with the anchor setting"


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
    anchors = [usable[kind] for kind in dict.fromkeys([first, settings.fallback_anchor]) if kind in usable]
    if not anchors:
        if usable:
            refusals.append(f"to go on with the {next(iter(usable))} anchor in such a case, name it in fallback_anchor")
        return [], refusals

    chosen = anchors[0]
    if first not in measured:
        refusals.append(f"the frame has no {first} anchor")
    for other in usable.values():
        if other is not chosen and (conflict := _conflict(chosen, other, camera)):
            disagreement = f"the {chosen.kind} anchor and the {other.kind} anchor disagree: {conflict}; {_ADVICE}"
            return [], [*refusals, disagreement]
    return anchors, refusals


def _conflict(one: Anchor, another: Anchor, camera: Camera) -> str:
    """How two anchors of different kinds contradict each other; empty if they do not."""
    first, second = sorted((one, another), key=lambda anchor: KINDS.index(anchor.kind))
    if first.plane is None:
        return ""
    if isinstance(second, DistanceAnchor):  # it has no tilt of its own
        plane = np.append(first.plane[:3], -first.plane[2] * second.distance_m)
    else:
        assert second.plane is not None
        plane = second.plane
    tilt_deg = math.degrees(math.acos(min(1, abs(first.plane[:3] @ plane[:3]))))
    is_tilted = tilt_deg > _SAME_TILT_DEG.get(second.kind, math.inf)

    ray = np.array([0.0, 0, 1])
    if isinstance(second, PlaneAnchor) and second.marker_pixel:  # a marker is exact only where it lies
        ray = np.linalg.solve(camera.matrix, [*second.marker_pixel[::-1], 1])
    distances_m = [-each[3] / min(each[:3] @ ray, -1e-3) for each in (first.plane, plane)]
    ratio = distances_m[0] / distances_m[1]
    if not is_tilted and abs(ratio - 1) <= _SAME_DISTANCE:
        return ""

    if isinstance(first, DepthAnchor):  # its plane may be a wall, the floor, or whatever covers the table
        on_table, far_below = _shares_of_readings(first, plane, camera)
        if tilt_deg > _WALL_DEG:
            sees_through = on_table < _FEW_READINGS and far_below > _MANY_READINGS
            return "the depth camera sees no table, and much that lies far below it" if sees_through else ""
        is_floor = not is_tilted and first.plane[3] - plane[3] > _LEAST_TABLE_HEIGHT_M
        is_load = not is_tilted and 1 - _TALLEST_LOAD < ratio < 1
        if is_load or on_table > (_FEW_READINGS if is_floor else _MANY_READINGS):
            return ""
    if is_tilted:
        return f"their tables differ by {tilt_deg:.0f} degrees"
    return "they put the table {:.3f} and {:.3f} m away".format(*distances_m)


def _shares_of_readings(anchor: DepthAnchor, plane: np.ndarray, camera: Camera) -> tuple[float, float]:
    """Those on the plane, and those far below it."""
    depth_m, rays = subsample(anchor.depth_m > 0, anchor.depth_m, camera.rays(anchor.depth_m.device))
    heights = height_above(plane, rays, depth_m) / plane[3]  # the camera's own is 1
    return float(np.mean(np.abs(heights) < _SAME_DISTANCE / 3)), float(np.mean(heights < -0.5))
