"""Demosaicing as one convolution.

Each polarizer angle of each colour is interpolated to the same positions before they are subtracted.
If neighbouring pixels were subtracted directly, every brightness gradient would appear as polarization.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.device import empty
from cdpr_ros.frame import SONY_ANGLES_DEG
from cdpr_ros.polarization.kriging import interpolation_weights

_CACHED_ROWS = 64  # rows of blocks per band, few enough to stay in a CPU's cache as floats
_TYPE_OF_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}


@dataclass(frozen=True)
class Pattern:
    """The layout of the polarizers and colour filters on the sensor."""

    bayer: str = ""  # colours of the four 2 x 2 cells of a block; empty for a mono sensor
    offset: tuple[int, int] = (0, 0)  # (x, y) of the first pixel on the sensor
    angles_deg: tuple[int, ...] = SONY_ANGLES_DEG

    def filters(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The polarizer's angle and the colour's letter over the image's pixels."""
        rows, columns = rows + self.offset[1], columns + self.offset[0]
        colours = np.array(list(self.bayer or "gggg")).reshape(2, 2)
        return np.reshape(self.angles_deg, (2, 2))[rows % 2, columns % 2], colours[rows // 2 % 2, columns // 2 % 2]

    @property
    def period(self) -> int:
        return 4 if self.bayer else 2


def demosaic(raw: Tensor, pattern: Pattern, step: int, full_scale: float) -> tuple[Tensor, Tensor]:
    """Light (1 or 3, H / step, W / step) and grey Stokes (3, H / step, W / step) of a mosaic (H, W).

    `step` is 1, 2 or 4 and divides both sides. `full_scale` is the raw value that becomes 1.
    """
    planes = _convolve(raw, pattern, step, _kernel(pattern, step, raw.device, by_colour=False) / full_scale)
    return planes[: 3 if pattern.bayer else 1], planes[-3:]


def demosaic_by_colour(raw: Tensor, pattern: Pattern, step: int, full_scale: float) -> Tensor:
    """Like `demosaic`, but returns (3 Stokes, 3 colours, H / step, W / step). A mono sensor's colours are equal."""
    planes = _convolve(raw, pattern, step, _kernel(pattern, step, raw.device, by_colour=True) / full_scale)
    return planes.unflatten(0, (3, -1)).expand(-1, 3, -1, -1)


def _convolve(raw: Tensor, pattern: Pattern, step: int, kernel: Tensor) -> Tensor:
    block = max(pattern.period, step)
    blocks = _as_blocks(_pad_to_blocks(raw, pattern.period, block), block)
    rows, columns, phases = len(blocks) - 2, blocks.shape[1] - 2, block // step
    planes = empty(len(kernel) // phases**2, rows, phases, columns, phases, device=raw.device)
    band = rows if raw.is_cuda else _CACHED_ROWS
    for top in range(0, rows, band):
        values = functional.conv2d(blocks[None, top : top + band + 2].permute(0, 3, 1, 2).float(), kernel)[0]
        planes[:, top : top + band] = values.unflatten(0, (-1, phases, phases)).permute(0, 3, 1, 4, 2)
    return planes.flatten(3).flatten(1, 2)[:, : raw.shape[0] // step, : raw.shape[1] // step]


def _as_blocks(raw: Tensor, block: int) -> Tensor:
    """(rows + 2, columns + 2, block * block): each block's pixels side by side, with the outer blocks repeated."""
    runs = raw.contiguous().view(_TYPE_OF_SIZE[block * raw.itemsize])  # copying several pixels as one is faster
    inner = runs.unflatten(0, (-1, block)).mT
    blocks = inner.new_empty(len(inner) + 2, inner.shape[1] + 2, block)
    blocks[1:-1, 1:-1] = inner
    blocks[0], blocks[-1] = blocks[1], blocks[-2]
    blocks[:, 0], blocks[:, -1] = blocks[:, 1], blocks[:, -2]
    return blocks.view(raw.dtype)


def _pad_to_blocks(raw: Tensor, period: int, block: int) -> Tensor:
    for axis in (0, 1):
        if missing := -raw.shape[axis] % block:
            raw = torch.cat([raw, raw.narrow(axis, raw.shape[axis] - period, missing)], axis)
    return raw


@cache  # never evicted, because captured CUDA graphs point to the kernel's memory
def _kernel(pattern: Pattern, step: int, device: torch.device, by_colour: bool) -> Tensor:
    """Weights from 3 x 3 blocks of raw pixels to each plane at each output position."""
    block = max(pattern.period, step)
    rows, columns = np.indices((3 * block, 3 * block)).reshape(2, -1) - block
    weights = interpolation_weights(rows, columns, *pattern.filters(rows, columns), block, step)
    if by_colour:
        weights = weights.swapaxes(0, 1)
    elif pattern.bayer:
        weights = np.concatenate([weights[:, 0], weights.mean(0)])
    by_block = functional.pixel_unshuffle(torch.tensor(weights).reshape(-1, 1, 3 * block, 3 * block), block)
    return by_block.to(device, torch.float32, memory_format=torch.channels_last)
