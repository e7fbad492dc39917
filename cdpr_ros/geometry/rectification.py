"""Removes lens distortion and keeps the whole field of view in which the calibration is valid."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.distortion import distort, valid_radius
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import circle


@dataclass(frozen=True)
class Rectification:
    camera: Camera  # without distortion
    grid: Tensor  # (H, W, 2): where each of its pixels lies in the distorted image, from -1 to 1
    valid: Tensor  # (H, W), false where the lens did not see, or where its model folds back

    def apply(self, maps: Tensor) -> Tensor:
        """Rectify (C, h, w) maps of any size."""
        return functional.grid_sample(maps[None], self.grid[None], padding_mode="border", align_corners=False)[0]


@lru_cache(maxsize=4)
def rectification(camera: Camera, device: torch.device) -> Rectification:
    width, height = camera.width, camera.height
    along = np.linspace(0, 1, 33)
    outline = np.concatenate([np.column_stack([along, np.full(33, side)]) for side in (0, 1)])
    outline = camera.undistort(np.concatenate([outline, outline[:, ::-1]]) * [width, height] - 0.5)
    limit = valid_radius(camera.distortion, camera.fisheye)
    rim = limit * circle(360)
    rim_px = distort(rim, camera.distortion, camera.fisheye) * [camera.fx, camera.fy] + [camera.cx, camera.cy]
    in_image = ((rim_px >= -0.5) & (rim_px <= [width - 0.5, height - 0.5])).all(1)
    outline = np.concatenate([outline[np.isfinite(outline[:, 0])], rim[in_image]])
    if len(outline) < 2:
        raise InputError("the calibration is valid nowhere in the image; calibrate again")
    focal = [width, height] / (outline.max(0) - outline.min(0))
    centre = -0.5 - outline.min(0) * focal
    ideal = Camera(width, height, float(focal[0]), float(focal[1]), float(centre[0]), float(centre[1]))

    lens = cv2.fisheye if camera.fisheye else cv2
    x, y = lens.initUndistortRectifyMap(
        camera.matrix, np.array(camera.distortion), np.eye(3), ideal.matrix, (width, height), cv2.CV_32FC1
    )
    grid = torch.tensor((np.dstack([x, y]) + 0.5) / [width, height] * 2 - 1, dtype=torch.float32, device=device)
    valid = (grid.abs().amax(-1) <= 1) & (ideal.rays(device)[:2].square().sum(0) <= limit**2)
    return Rectification(ideal, grid.nan_to_num(), valid)
