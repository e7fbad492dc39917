"""Confidence: the probability that a pixel's depth is within 10 mm of the truth."""

from __future__ import annotations

import torch
from torch import Tensor

from cdpr_ros.core.resampling import resize, with_longer_side

TOLERANCE_M = 0.01
_NOMINAL_DISTANCE_M = 0.6
_BLIND_UNCERTAINTY = 0.3
_WRONG_SIDE_SHARE = 0.2


def blindness_uncertainty(blind: Tensor) -> Tensor:
    """Over a black or burnt-out area the model sees an empty table, and is sure of it. A mere glint does not count."""
    size = blind.shape[0], blind.shape[1]
    return _BLIND_UNCERTAINTY * resize(resize(blind.float(), with_longer_side(size, 48)), size) ** 4


def edge_error_m(depth_m: Tensor, edges: Tensor) -> Tensor:
    """A pixel on a step in depth may belong to its other side."""
    return _WRONG_SIDE_SHARE * torch.hypot(*torch.gradient(depth_m)).where(edges, 0)


def confidence_from_error(expected_error_m: Tensor) -> Tensor:
    """Errors are taken as Laplace-distributed, which is what the model's uncertainty is trained for."""
    return 1 - torch.exp(-TOLERANCE_M / expected_error_m)


def confidence_without_anchor(uncertainty: Tensor) -> Tensor:
    """What it would be, were the pixel anchored at a typical working distance."""
    return confidence_from_error(uncertainty * _NOMINAL_DISTANCE_M)
