"""Normals and edges of a depth map."""

from __future__ import annotations

from functools import reduce
from typing import Any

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
    down, right = _gradient(inverse)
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
    return normals, ~(normals[2].isnan() | dilate(edges, radius))


@cuda_graphed
def depth_edges(depth: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
    """Mask (H, W) of depth discontinuities, where interpolating between both sides would give flying pixels.

    The second map is the change in depth from one pixel to the next on them, and 0 elsewhere.
    """
    down, right = _gradient(depth)
    steps = (down * down).addcmul_(right, right).sqrt_()
    edges = steps > _STEEPEST_SLOPE / (camera.fx * camera.fy) ** 0.5 * depth
    return edges, steps.where(edges, 0)


def _gradient(values: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences down and to the right, as `torch.gradient` gives them in three times as long."""
    down, right = torch.empty_like(values), torch.empty_like(values)
    for slopes, along in ((down, values), (right.T, values.T)):
        torch.sub(along[2:], along[:-2], out=slopes[1:-1]).mul_(0.5)
        slopes[0], slopes[-1] = along[1] - along[0], along[-1] - along[-2]
    return down, right


def height_above(plane: Any, rays: Any, depth: Any) -> Any:
    """Of the points at `depth` along (3, ...) rays, as arrays or as tensors. `plane` has a unit normal."""
    x, y, z, distance = map(float, plane)
    return (x * rays[0] + y * rays[1] + z) * depth + distance


def dilate(maps: Tensor, radius: int) -> Tensor:
    """The largest value of (H, W) within a square around each pixel."""
    for axis, padding in ((0, (0, 0, radius, radius)), (1, (radius, radius))):
        padded = functional.pad(maps, padding)
        for start in range(2 * radius + 1):
            maps = torch.maximum(maps, padded.narrow(axis, start, maps.shape[axis]))
    return maps


def reaches_border(mask: Tensor | np.ndarray) -> bool:
    return bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())
