"""Guided upsampling: enlarges a model's depth so that its edges align with the image's edges."""

from __future__ import annotations

from itertools import product

import torch
from torch import Tensor

from cdpr_ros.core.resampling import resize

_BAND_ROWS = 128  # bounds the memory
_COLOUR_TOLERANCE = 0.1
_MIN_STEP = 0.02  # of the depth's range


def guided_upsampling(depth: Tensor, rgb: Tensor) -> Tensor:
    """`depth` (h, w) at the size of `rgb` (3, H, W), by joint bilateral upsampling.

    Each pixel weights its 4 x 4 coarse neighbours by colour similarity. Away from depth edges, plain
    interpolation is used, because a table's texture would otherwise be copied into the depth.
    """
    coarse_size, size = (depth.shape[0], depth.shape[1]), (rgb.shape[1], rgb.shape[2])
    coarse, result = torch.cat([resize(rgb, coarse_size), depth[None]]), resize(depth, size).clone()
    row_taps, column_taps = (_taps(*sides, depth.device) for sides in zip(coarse_size, size, strict=True))
    min_step = _MIN_STEP * (depth.max() - depth.min())
    for top in range(0, size[0], _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        sums = depth.new_zeros(3, *result[band].shape)
        for (rows, row_weights), (columns, column_weights) in product(row_taps, column_taps):
            neighbour = coarse[:, rows[band]][..., columns]
            colour_distance = (neighbour[:3] - rgb[:, band]).square().sum(0) / _COLOUR_TOLERANCE**2
            weight, change = (
                row_weights[band, None] * column_weights / (1 + colour_distance) ** 2,
                neighbour[3] - result[band],
            )
            sums += torch.stack([weight, weight * change, row_weights[band, None] * column_weights * change.square()])
        result[band] += sums[1] / sums[0] * sums[2] / (sums[2] + min_step**2 + 1e-20)
    return result


def _taps(coarse: int, fine: int, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """Along one axis: the four nearest coarse positions of each fine one, with their weights."""
    position = (torch.arange(fine, device=device) + 0.5) * (coarse / fine) - 0.5
    nearest = (position.floor() + offset for offset in (-1, 0, 1, 2))
    return [(index.long().clamp(0, coarse - 1), (2 - (index - position).abs()) / 4) for index in nearest]
