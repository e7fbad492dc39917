"""One view of a scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cdpr_ros.core.poses import transform_points, untransform_points
from cdpr_ros.geometry.objects.sighting import LabelledView, Sighting
from cdpr_ros.geometry.objects.solid import TransparentObject

_POSE_SLACK = 0.012  # of the image; a few millimetres of error in a pose move things by this much
_OCCLUSION_SLACK_M = 0.01
_HIDDEN_BEHIND_M = 0.05


@dataclass(frozen=True, eq=False)
class PosedView:
    name: str
    pose: np.ndarray  # (4, 4), its optical frame in the scene's
    maps: LabelledView
    sightings: Sequence[Sighting]
    objects: Sequence[TransparentObject]  # one for each sighting, as this view alone measures it

    def to_scene(self, points: np.ndarray) -> np.ndarray:
        return transform_points(self.pose, points)

    def from_scene(self, points: np.ndarray) -> np.ndarray:
        return untransform_points(self.pose, points)

    def sees_past(self, points: np.ndarray, slack_m: float = _OCCLUSION_SLACK_M) -> np.ndarray:
        """Whether this view shows that each of the (..., 3) points in the scene is empty space."""
        seen = self.from_scene(points)
        rows, columns, in_view = self.maps.camera.pixels_of(seen)
        return in_view & (self._free_m[rows, columns] > seen[..., 2] + slack_m)

    def could_see(self, points: np.ndarray) -> np.ndarray:
        """Whether each of the (..., 3) points in the scene is in the image, and not well behind something."""
        seen = self.from_scene(points)
        rows, columns, in_view = self.maps.camera.pixels_of(seen)
        return in_view & (self.maps.depth_m[rows, columns] > seen[..., 2] - _HIDDEN_BEHIND_M)

    def shows_glass_at(self, points: np.ndarray) -> np.ndarray:
        rows, columns, in_view = self.maps.camera.pixels_of(self.from_scene(points))
        return in_view & (self.maps.instances[rows, columns] > 0)

    @cached_property
    def _free_m(self) -> np.ndarray:
        """The depth up to which nothing is near each ray. Behind glass, and so near it too, nothing is known."""
        maps = self.maps
        side = 2 * round(_POSE_SLACK * max(maps.camera.size)) + 1
        free_m = np.where(maps.instances > 0, 0, np.nan_to_num(maps.depth_m - 2 * maps.error_m))
        return cv2.erode(free_m.astype(np.float32), np.ones((side, side), np.uint8))
