"""Resizing of (..., H, W) maps that keeps the field of view and the half-pixel convention."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.device import empty, to_numpy

Size = tuple[int, int]  # (height, width)


def resize(maps: Tensor, size: Size) -> Tensor:
    if maps.shape[-2:] == size:
        return maps
    batch, shrinks = maps.reshape(1, -1, *maps.shape[-2:]), size[1] < maps.shape[-1]
    if maps.is_cpu and maps.dtype == torch.float32 and not (shrinks or maps.requires_grad):  # 2.5 times as fast
        resized = empty(batch.shape[1], *size, device=maps.device)
        for plane, target in zip(batch[0].numpy(), resized.numpy(), strict=True):
            cv2.resize(plane, size[::-1], target)
    else:
        resized = functional.interpolate(batch, size, mode="bilinear", antialias=shrinks)
    return resized.reshape(*maps.shape[:-2], *size)


def resize_nearest(maps: Tensor, size: Size) -> Tensor:
    """For depth and labels, where interpolating across an edge gives a value that belongs to neither surface."""
    batch = maps.reshape(1, -1, *maps.shape[-2:])
    return functional.interpolate(batch, size, mode="nearest-exact").reshape(*maps.shape[:-2], *size)


def shrunk(values: np.ndarray, size: Size) -> np.ndarray:
    """Nearly the mean of (H, W) over each new pixel. OpenCV takes the exact mean quickly only by a whole factor."""
    if values.shape[1] < size[1] or values.shape[1] % size[1] == 0:
        return cv2.resize(values, size[::-1], interpolation=cv2.INTER_AREA)
    if values.shape[1] < 2 * size[1]:
        return cv2.resize(values, size[::-1])
    return shrunk(cv2.resize(values, (values.shape[1] // 2, values.shape[0] // 2)), size)


def values_at(maps: Iterable[Tensor], pixels: tuple[np.ndarray, ...], size: Size) -> list[np.ndarray]:
    """(..., N) for each of `maps`: what it would hold at these rows and columns, if it were enlarged to `size`."""
    places = [(index.astype(np.float32) + 0.5) * (2 / side) - 1 for index, side in zip(pixels, size, strict=True)]
    grid, values = torch.from_numpy(np.dstack(places[::-1])[None]), []
    for each in maps:
        batch = each.reshape(1, -1, *each.shape[-2:])
        sampled = functional.grid_sample(batch, grid.to(each.device), padding_mode="border", align_corners=False)
        values.append(to_numpy(sampled).reshape(*each.shape[:-2], len(places[0])))
    return values


def scaled(size: Size, factor: float, multiple: int = 1) -> Size:
    height, width = (max(2, round(side * factor / multiple)) * multiple for side in size)
    return height, width


def with_longer_side(size: Size, side: int, multiple: int = 1) -> Size:
    return scaled(size, side / max(size), multiple)


def pixel_grid(maps: Tensor) -> Tensor:
    """(2, H, W): x and y of each pixel's centre, where the image's edges are at -1 and 1."""
    y, x = ((torch.arange(side, device=maps.device) + 0.5) * (2 / side) - 1 for side in maps.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))
