"""Normals and edges of a depth map."""

from __future__ import annotations

from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.prediction import unit_length

_STEEPEST_SLOPE = 6.0  # depth over sideways distance: a surface seen at about 80 degrees
_LEAST_FACING = 0.02


def normals_from_depth(depth: Tensor, rays: Tensor) -> Tensor:
    """Unit normals (3, H, W) that face a camera without distortion. The depth's scale does not matter."""
    inverse = 1 / depth  # on a plane it is the product of the ray and a normal
    down, right = torch.gradient(inverse)
    x, y = right / (rays[0, 0, 0] - rays[0, 0, 1]), down / (rays[1, 0, 0] - rays[1, 1, 0])
    return unit_length(torch.stack([x, y, -inverse - x * rays[0] - y * rays[1]]))


def facing_camera(normals: Tensor, rays: Tensor) -> Tensor:
    """On an outline, a model's normal can point slightly away from the camera, which no visible surface does."""
    return unit_length(normals - ((normals * rays).sum(0) + _LEAST_FACING).relu() * rays)


@cuda_graphed
def smooth_normals(depth: Tensor, edges: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """Normals (3, H, W) of noisy depth, and a mask (H, W) of valid ones: away from `edges`, gaps and the border."""
    radius = min(max(depth.shape) // 128, min(depth.shape) // 4)
    smooth = depth
    for axis in (0, 1):
        length = smooth.shape[axis] - 2 * radius
        smooth = reduce(torch.add, (smooth.narrow(axis, start, length) for start in range(2 * radius + 1)))
    smooth = functional.pad(smooth, (radius,) * 4, value=torch.nan)  # a sum is enough: scale does not matter
    normals = normals_from_depth(smooth, rays)
    return normals, normals[2].isfinite() & ~dilate(edges, radius)


@cuda_graphed
def depth_edges(depth: Tensor, camera: Camera) -> Tensor:
    """Mask (H, W) of depth discontinuities, where interpolating between both sides would give flying pixels."""
    down, right = torch.gradient(depth)
    return torch.hypot(down * camera.fy, right * camera.fx) > _STEEPEST_SLOPE * depth


def dilate(maps: Tensor, radius: int) -> Tensor:
    """The largest value of (H, W) within a square around each pixel."""
    for axis, padding in ((0, (0, 0, radius, radius)), (1, (radius, radius))):
        padded = functional.pad(maps, padding)
        for start in range(2 * radius + 1):
            maps = torch.maximum(maps, padded.narrow(axis, start, maps.shape[axis]))
    return maps


def reaches_border(mask: Tensor | np.ndarray) -> bool:
    return bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())
