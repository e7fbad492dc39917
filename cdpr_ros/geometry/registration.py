"""Depth registration: reprojects a depth camera's image into the polarization camera's view."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.resampling import resize_nearest, scaled
from cdpr_ros.frame import DepthReading

_SAME_SURFACE_TOLERANCE = 0.03  # relative to the depth


def register(reading: DepthReading, lens: Camera, target: Camera, device: torch.device) -> Tensor:
    """Depth (H, W) as the rectified `target` sees it, NaN where unknown. `lens` is the raw image's intrinsics."""
    depth_m = _remove_speckle(torch.tensor(reading.depth_m, dtype=torch.float32, device=device))
    height, width = depth_m.shape
    if reading.camera:
        return _reproject(depth_m, reading.camera, reading.pose, target)
    if abs(width / height * lens.height / lens.width - 1) > 0.02:
        raise AnchorError(
            f"the {width} x {height} depth image cannot cover the same view as the {lens.width} x {lens.height} "
            "frame; give the depth camera's own calibration, as CameraInfo or as a folder's depth_camera_info.yaml"
        )
    return _reproject(depth_m, lens.resized(height, width), reading.pose, target)


@cuda_graphed
def _remove_speckle(depth_m: Tensor) -> Tensor:
    """Set missing readings and isolated outliers to NaN. Even a thin wire has two neighbours that agree, and stays."""
    depth_m = functional.threshold(depth_m.nan_to_num(0, 0), 0, torch.nan)
    log_depth = functional.pad(depth_m.log(), (1, 1, 1, 1), value=torch.nan)
    agreeing, differing = torch.zeros(2, log_depth.numel(), dtype=torch.uint8, device=depth_m.device)
    width, flat = log_depth.shape[1], log_depth.flatten()
    for stride in (1, width - 1, width, width + 1):  # each pair of neighbours once
        step = (flat[stride:] - flat[:-stride]).abs_()
        for counts, pairs in ((agreeing, step < _SAME_SURFACE_TOLERANCE), (differing, step >= _SAME_SURFACE_TOLERANCE)):
            counts[stride:] += pairs.view(torch.uint8)
            counts[:-stride] += pairs.view(torch.uint8)
    return depth_m.masked_fill(((agreeing < 2) & (differing >= 4)).view_as(log_depth)[1:-1, 1:-1], torch.nan)


def _reproject(depth_m: Tensor, source: Camera, pose: np.ndarray | None, target: Camera) -> Tensor:
    if pose is None and np.allclose(source.resized(*target.size).matrix, target.matrix) and not source.distortion:
        return resize_nearest(depth_m, target.size)
    points = (source.rays(depth_m.device) * depth_m).flatten(1)
    if pose is not None:
        extrinsics = points.new_tensor(pose)
        points = extrinsics[:3, :3] @ points + extrinsics[:3, 3:]
    # On a grid finer than the source's, points would leave gaps.
    grid = target.resized(*scaled(target.size, min(1, 0.85 * source.fx / target.fx)))
    x, y, z = points
    column, row = (x / z * grid.fx + grid.cx).round(), (y / z * grid.fy + grid.cy).round()
    inside = (z > 0) & (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
    z_buffer = z.new_full((grid.height * grid.width,), torch.nan)
    cell = row[inside].long() * grid.width + column[inside].long()
    z_buffer.scatter_reduce_(0, cell, z[inside], "amin", include_self=False)
    return resize_nearest(z_buffer.reshape(grid.size), target.size)
