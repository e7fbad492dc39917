"""Normals and edges of a depth map."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.camera import Camera

_STEEPEST_SLOPE = 6.0  # depth over sideways distance: a surface seen at about 80 degrees


def normals_from_depth(depth: Tensor, camera: Camera) -> Tensor:
    """Unit normals (3, H, W) that face the camera. The depth's scale does not matter."""
    down, right = torch.gradient(camera.rays(depth.device) * depth, dim=(1, 2))
    return functional.normalize(torch.linalg.cross(down, right, dim=0), dim=0, eps=1e-20)


def smooth_normals(depth: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Normals (3, H, W) of noisy depth, and where (H, W) they hold: away from edges, gaps and the border."""
    radius = max(1, max(depth.shape) // 128)
    smooth = depth[None]
    for window in ((2 * radius + 1, 1), (1, 2 * radius + 1)):
        smooth = functional.avg_pool2d(smooth, window, stride=1)
    smooth = functional.pad(smooth[0], (radius,) * 4, value=torch.nan)
    normals = normals_from_depth(smooth, camera)
    return normals, normals[2].isfinite() & ~dilate(depth_edges(depth, camera), radius)


def depth_edges(depth: Tensor, camera: Camera) -> Tensor:
    """Pixels (H, W) on a step in depth, where a blend of both sides would hang in the air."""
    down, right = torch.gradient(depth)
    return torch.hypot(down * camera.fy, right * camera.fx) > _STEEPEST_SLOPE * depth


def dilate(maps: Tensor, radius: int) -> Tensor:
    """The largest value of (H, W) within a square around each pixel."""
    for axis, padding in ((0, (0, 0, radius, radius)), (1, (radius, radius))):
        padded = functional.pad(maps, padding)
        for start in range(2 * radius + 1):
            maps = torch.maximum(maps, padded.narrow(axis, start, maps.shape[axis]))
    return maps
