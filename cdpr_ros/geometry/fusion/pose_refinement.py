"""Moves each camera a little, so that its outlines and its table agree with those of the other views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from cdpr_ros.core.poses import moved_pose, untransform_points
from cdpr_ros.geometry.fusion.association import Track, sightings_of
from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.fitting import OUTLINE_ERROR_PX, Evidence, fit_solid
from cdpr_ros.geometry.objects.sighting import Sighting
from cdpr_ros.geometry.objects.solid import Solid
from cdpr_ros.geometry.robust import unexplained

_POSE_ERRORS = np.repeat([0.003, np.radians(0.3)], 3)  # typical of a hand-eye calibration
_TABLE_ERRORS = np.array([*[np.radians(0.15)] * 3, 0.001])
_OTHER_PLANE = 15  # deviations; beyond that, this view has found another surface
_DISTORTION_GAIN = 10.0  # the tangents of one outline err together
_ROUNDS = 3


def refine_poses(views: Sequence[PosedView], tracks: Sequence[Track]) -> list[PosedView]:
    """Shapes and poses are fitted in turn."""
    shared, refined = [track for track in tracks if len(track) > 1], list(views)
    for _ in range(_ROUNDS if shared else 0):
        fits = [fit_solid(Evidence(sightings_of(track, refined))) for track in shared]
        middle = np.mean([fit.solid.center for fit in fits], 0)
        tables = [_table(view, view.pose, middle) for view in refined if view.maps.table_plane is not None]
        for number, view in enumerate(views):
            seen = [
                (view.sightings[track[number]], fit.solid, fit.misfit_m)
                for track, fit in zip(shared, fits, strict=True)
                if number in track
            ]
            if seen:  # a depth camera's table alone can be degrees off, and nothing would check it
                refined[number] = replace(view, pose=_refined_pose(view, seen, tables, middle))
    return refined


def _refined_pose(
    view: PosedView, seen: list[tuple[Sighting, Solid, float]], tables: list[np.ndarray], middle: np.ndarray
) -> np.ndarray:
    tangents, contacts, errors_m = [], [], []
    for sighting, solid, misfit_m in seen:
        tangents.append(sighting.tangents[~sighting.is_cut])
        points = solid.rings(72).reshape(-1, 3)
        contacts.append(points[(tangents[-1] @ view.pose[:3, :3].T @ points.T).argmax(1)])
        pixel_m = sighting.guess.center[2] / view.maps.camera.fx
        distortion_m = _distortion_m(tangents[-1], untransform_points(view.pose, contacts[-1]))
        error_m = math.hypot(OUTLINE_ERROR_PX * pixel_m, misfit_m, _DISTORTION_GAIN * distortion_m)
        errors_m.append(np.full(len(tangents[-1]), error_m))
    normals, points, deviations_m = map(np.concatenate, (tangents, contacts, errors_m))
    table = np.median(tables, 0) if view.maps.table_plane is not None else None
    if table is not None and (np.abs(_table(view, view.pose, middle) - table) > _OTHER_PLANE * _TABLE_ERRORS).any():
        table = None

    def moved(change: np.ndarray) -> np.ndarray:
        return moved_pose(view.pose, change * _POSE_ERRORS)

    def deviations(change: np.ndarray) -> np.ndarray:
        pose = moved(change)
        gaps_m = (untransform_points(pose, points) * normals).sum(1)
        tilt = [] if table is None else (_table(view, pose, middle) - table) / _TABLE_ERRORS
        return np.concatenate([gaps_m / deviations_m, tilt, change])

    return moved(least_squares(deviations, np.zeros(6), loss="soft_l1", ftol=1e-3).x)


def _distortion_m(normals: np.ndarray, contacts: np.ndarray) -> float:
    """The part of an outline's misfit that no shift explains. It shows a faulty mask, which must not move a camera."""
    left_m = unexplained((contacts * normals).sum(1), normals[:, :2])
    return float(np.linalg.norm(left_m) / (len(left_m) + 1) ** 0.5)


def _table(view: PosedView, pose: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The table's normal in the scene, and how far `middle` is above it."""
    assert view.maps.table_plane is not None
    up = pose[:3, :3] @ view.maps.table_plane[:3]
    return np.append(up, up @ (middle - pose[:3, 3]) + view.maps.table_plane[3])
