"""Merges depth samples that each have their own scale and shift."""

from __future__ import annotations

from torch import Tensor


def merge_samples(depths: Tensor) -> tuple[Tensor, Tensor]:
    """The median (H, W) of aligned samples (N, H, W), from 0 to 1, and their median absolute deviation."""
    if len(depths) == 1:
        return depths[0], depths[0].new_zeros(depths.shape[1:])
    centred = depths - depths.mean((1, 2), keepdim=True)
    variance = centred.square().mean((1, 2), keepdim=True).clamp(min=1e-12)
    aligned = centred / variance.sqrt()
    for _ in range(3):
        aligned = centred * (centred * _median(aligned)).mean((1, 2), keepdim=True) / variance
    median = _median(aligned)
    span = (median.max() - median.min()).clamp(min=1e-6)
    return (median - median.min()) / span, _median((aligned - median).abs()) / span


def _median(maps: Tensor) -> Tensor:
    """torch.median takes the lower of two middle values, which would bias an even-sized ensemble to smaller depth."""
    ordered = maps.sort(0).values
    return (ordered[(len(maps) - 1) // 2] + ordered[len(maps) // 2]) / 2
