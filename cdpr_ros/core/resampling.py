"""Resizing of (..., H, W) maps that keeps the field of view and the half-pixel convention."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.device import to_numpy

Size = tuple[int, int]  # (height, width)


def resize(maps: Tensor, size: Size) -> Tensor:
    if maps.shape[-2:] == size:
        return maps
    shrinks = size[1] < maps.shape[-1]
    batch = maps.reshape(1, -1, *maps.shape[-2:])
    return functional.interpolate(batch, size, mode="bilinear", antialias=shrinks).reshape(*maps.shape[:-2], *size)


def resize_nearest(maps: Tensor, size: Size) -> Tensor:
    """For depth and labels, where interpolating across an edge gives a value that belongs to neither surface."""
    batch = maps.reshape(1, -1, *maps.shape[-2:])
    return functional.interpolate(batch, size, mode="nearest-exact").reshape(*maps.shape[:-2], *size)


def shrunk(values: np.ndarray, size: Size) -> np.ndarray:
    """The mean of (H, W) over each new pixel. OpenCV does that several times faster by a whole factor."""
    factor = round(values.shape[1] / size[1])
    multiple = cv2.resize(values, (factor * size[1], factor * size[0])) if factor > 1 else values
    return cv2.resize(multiple, size[::-1], interpolation=cv2.INTER_AREA)


def values_at(maps: Tensor, pixels: tuple[np.ndarray, ...], size: Size) -> np.ndarray:
    """(..., N): what `maps`, enlarged to `size`, would hold at these rows and columns."""
    grid = maps.new_tensor((np.column_stack(pixels[::-1]) + 0.5) * 2 / size[::-1] - 1)
    batch = maps.reshape(1, -1, *maps.shape[-2:])
    values = functional.grid_sample(batch, grid[None, None], padding_mode="border", align_corners=False)
    return to_numpy(values.reshape(*maps.shape[:-2], len(grid)))


def scaled(size: Size, factor: float, multiple: int = 1) -> Size:
    height, width = (max(2, round(side * factor / multiple)) * multiple for side in size)
    return height, width


def with_longer_side(size: Size, side: int, multiple: int = 1) -> Size:
    return scaled(size, side / max(size), multiple)


def pixel_grid(maps: Tensor) -> Tensor:
    """(2, H, W): x and y of each pixel's centre, where the image's edges are at -1 and 1."""
    y, x = ((torch.arange(side, device=maps.device) + 0.5) * (2 / side) - 1 for side in maps.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))
