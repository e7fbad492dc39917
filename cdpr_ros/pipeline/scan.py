"""Measures glass from several views with known poses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from cdpr_ros.core.errors import AnchorError, InputError
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.anchors.plane import normalised
from cdpr_ros.geometry.fusion.association import associate
from cdpr_ros.geometry.fusion.consistency import contradictions, odd_ones_out, unmatched_share
from cdpr_ros.geometry.fusion.pose_refinement import refine_poses
from cdpr_ros.geometry.fusion.scene_cloud import scene_cloud
from cdpr_ros.geometry.fusion.scene_objects import measure_scene
from cdpr_ros.geometry.fusion.table_sweep import UnscaledView, table_from_poses
from cdpr_ros.geometry.fusion.views import PosedView
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.pipeline.anchors import NO_CALIBRATION
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.pipeline.scan_correction import corrected_estimates

MAX_VIEWS = 60
_LEAST_PARALLAX_DEG = 5.0
_MAX_CORRECTION_M = 0.02  # at the objects
_MAX_UNMATCHED = 0.45
_PLANE_TOLERANCE = 0.005  # metres and radians
_CONTRADICTS = "it contradicts the other views: something moved, or its pose is wrong"


@dataclass(frozen=True, eq=False)
class ScanResult:
    views: dict[str, Estimate]  # each in its own optical frame, corrected by all the others
    poses: dict[str, np.ndarray]  # of those views, refined
    objects: list[TransparentObject]  # in the poses' frame, with the same ids as in the views
    left_out: dict[str, str]  # why each other view was not used

    @cached_property
    def points(self) -> np.ndarray:
        """(N,) `geometry.cloud.POINT` records in the poses' frame."""
        clouds = ((each.points, self.poses[name]) for name, each in self.views.items() if each.points is not None)
        return scene_cloud(clouds, self.objects)


class Scan:
    """Collects views of a still scene from a camera that moves, and combines them.

    Example:
        scan = Scan(Estimator())
        for folder in Path("views").iterdir():
            scan.add(read_frame(folder), folder.name)
        objects = scan.result().objects
    """

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self.estimates: dict[str, Estimate] = {}  # of each view alone

    def __len__(self) -> int:
        return len(self.estimates)

    def add(self, frame: Frame, name: str = "") -> Estimate:
        """Runs the model on the frame, which needs a `pose`. Raises `InputError` if the frame cannot be used."""
        name = name or f"view{len(self)}"
        if len(self) == MAX_VIEWS:
            raise InputError(f"a scan holds at most {MAX_VIEWS} views")
        if name in self.estimates:
            raise InputError(f"the scan already has a view named {name}")
        if frame.pose is None:
            raise InputError(
                "; ".join([*frame.warnings, "it has no pose; give a camera_pose.txt, or pose_frame and TF"])
            )
        if not frame.camera:
            raise InputError(NO_CALIBRATION)
        self._check_fixed_plane(frame.pose)
        estimate = _without_detail(self._estimator.estimate(frame))
        if estimate.view.instances is None:
            raise InputError("this model cannot tell objects apart; use compact, or a model that was trained from it")
        if estimate.view.objects is None and estimate.observation.refusals:
            raise InputError(estimate.reason)
        self.estimates[name] = estimate
        return estimate

    @torch.inference_mode()
    def result(self) -> ScanResult:
        """Raises `InputError` if the views tell too little, or if no majority of them agrees."""
        if len(self) < 2:
            raise InputError(f"a scan needs at least two views, and this one has {len(self)}")
        estimates = self._in_metres()
        left_out = {name: each.reason for name, each in estimates.items() if each.objects is None}
        views = [_posed(name, each) for name, each in estimates.items() if name not in left_out]
        odd = odd_ones_out(contradictions(views)) if views else []
        while True:
            left_out |= {views[number].name: _CONTRADICTS for number in odd}
            views = [view for view in views if view.name not in left_out]
            _check_enough(views, left_out)
            tracks = associate(views)
            refined = refine_poses(views, tracks)
            oddness = [
                max(_correction_m(*pair) / _MAX_CORRECTION_M, unmatched_share(views, tracks, number) / _MAX_UNMATCHED)
                for number, pair in enumerate(zip(views, refined, strict=True))
            ]
            if max(oddness) <= 1:
                break
            odd = [int(np.argmax(oddness))]

        poses, used = {view.name: view.pose for view in refined}, [estimates[view.name] for view in refined]
        mended, found = measure_scene(refined, [each.prediction for each in used], self._estimator.parts)
        corrected = corrected_estimates(used, mended, found)
        return ScanResult(dict(zip(poses, corrected, strict=True)), poses, [each.object for each in found], left_out)

    def _check_fixed_plane(self, pose: np.ndarray) -> None:
        """The setting is in the optical frame, so it holds only for a camera that moves parallel to the table."""
        settings, first = self._estimator.settings, next(iter(self.estimates.values()), None)
        if first and settings.table_plane and settings.allows_anchor("plane"):
            plane = normalised(settings.table_plane)
            if not np.allclose(plane @ np.linalg.solve(_pose(first), pose), plane, atol=_PLANE_TOLERANCE):
                raise InputError(
                    "table_plane cannot hold both here and in the first view; "
                    "give table_frame, or a table_plane.txt in each view, instead"
                )

    def _in_metres(self) -> dict[str, Estimate]:
        """Without any anchor, the poses give the table's plane, and the model runs again with that."""
        if any(each.view.depth_m is not None for each in self.estimates.values()):
            return self.estimates
        views = [
            UnscaledView(_pose(each), each.observation.camera, each.observation.image.rgb[1], each.prediction)
            for each in self.estimates.values()
        ]
        _check_parallax([view.pose for view in views], 0.5)
        try:
            table = table_from_poses(views)
        except AnchorError as error:
            raise InputError(str(error)) from error
        estimator = self._estimator.with_settings(anchor="plane", table_plane=())
        return {
            name: _without_detail(
                estimator.estimate(replace(each.observation.frame, table_plane=tuple(table @ _pose(each))))
            )
            for name, each in self.estimates.items()
        }


def _without_detail(estimate: Estimate) -> Estimate:
    """Only the model needs the large image, which would take most of a scan's memory."""
    return replace(estimate, observation=replace(estimate.observation, detailed_image=estimate.observation.image))


def _pose(estimate: Estimate) -> np.ndarray:
    assert estimate.observation.frame.pose is not None
    return estimate.observation.frame.pose


def _posed(name: str, estimate: Estimate) -> PosedView:
    view = estimate.view
    assert view.labelled is not None
    return PosedView(name, _pose(estimate), view.labelled, view.sightings, view.objects or [])


def _check_enough(views: Sequence[PosedView], left_out: dict[str, str]) -> None:
    if len(views) < 2 or len(views) <= list(left_out.values()).count(_CONTRADICTS):
        causes = "; ".join(f"{name}: {reason}" for name, reason in left_out.items())
        raise InputError(f"too few of the scan's views agree ({causes})")
    _check_parallax([view.pose for view in views], _distance_m(views[0]))


def _check_parallax(poses: Sequence[np.ndarray], distance_m: float) -> None:
    middle = np.mean([pose[:3] @ [0, 0, distance_m, 1] for pose in poses], 0)
    directions = np.array([pose[:3, 3] - middle for pose in poses])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    if (angle_deg := np.degrees(np.arccos(min(1, (directions @ directions.T).min())))) < _LEAST_PARALLAX_DEG:
        raise InputError(
            f"the views are only {angle_deg:.0f} degrees apart as seen from the scene, which tells nothing; "
            f"move the camera around the objects by at least {_LEAST_PARALLAX_DEG:.0f} degrees, and better by 30"
        )


def _distance_m(view: PosedView) -> float:
    return float(np.nanmedian(view.maps.depth_m[::16, ::16]))


def _correction_m(given: PosedView, refined: PosedView) -> float:
    middle = np.array([0, 0, _distance_m(given)])
    return float(np.linalg.norm(refined.to_scene(middle) - given.to_scene(middle)))
