"""Smooth interpolation from scattered pixels, by the push-pull algorithm."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.resampling import resize

_CELLS_ACROSS = 40
_COARSER_WEIGHT = 0.03


def push_pull_fill(values: Tensor, weights: Tensor) -> Tensor:
    """A field (..., H, W) that follows finite `values` where `weights` (0 to 1) is high and bridges the gaps."""
    size = values.shape[-2], values.shape[-1]
    cell = max(1, max(size) // _CELLS_ACROSS)
    total, weight = (maps.reshape(-1, 1, *size) for maps in (values * weights, weights))
    return resize(_push_pull(_pool(total, cell), _pool(weight, cell)), size).reshape(values.shape)


def _pool(maps: Tensor, cell: int) -> Tensor:
    return functional.adaptive_avg_pool2d(maps, (-(-maps.shape[-2] // cell), -(-maps.shape[-1] // cell)))


def _push_pull(total: Tensor, weight: Tensor) -> Tensor:
    size = total.shape[-2], total.shape[-1]
    if size == (1, 1):
        return total / weight.clamp(min=1e-9)
    coarser = resize(_push_pull(_pool(total, 2), _pool(weight, 2)), size)
    return (total + _COARSER_WEIGHT * coarser) / (weight + _COARSER_WEIGHT)
