"""Confidence: the probability that a pixel's depth is within 10 mm of the true depth."""

from __future__ import annotations

import torch
from torch import Tensor

from cdpr_ros.core.resampling import resize, with_longer_side

TOLERANCE_M = 0.01
_NOMINAL_DISTANCE_M = 0.6
_BLIND_UNCERTAINTY = 0.3
_WRONG_SIDE_PROBABILITY = 0.2


def blindness_uncertainty(blind: Tensor) -> Tensor:
    """Extra uncertainty for large black or saturated areas, but not for small highlights.

    In such areas the model predicts an empty table, and does so with high confidence.
    """
    size = blind.shape[0], blind.shape[1]
    return _BLIND_UNCERTAINTY * resize(resize(blind.float(), with_longer_side(size, 48)), size) ** 4


def edge_error_m(depth_m: Tensor, edges: Tensor) -> Tensor:
    """The expected error at a depth discontinuity, where a pixel may belong to the other surface."""
    return _WRONG_SIDE_PROBABILITY * torch.hypot(*torch.gradient(depth_m)).where(edges, 0)


def confidence_from_error(expected_error_m: Tensor) -> Tensor:
    """Errors are assumed to be Laplace-distributed, which is what the model's uncertainty is trained for."""
    return 1 - torch.exp(-TOLERANCE_M / expected_error_m)


def confidence_without_anchor(uncertainty: Tensor) -> Tensor:
    """The confidence that the pixel would have with metric depth at a typical working distance."""
    return confidence_from_error(uncertainty * _NOMINAL_DISTANCE_M)
