"""Confidence: the probability that a pixel's depth is within 10 mm of the true depth."""

from __future__ import annotations

import torch
from torch import Tensor

TOLERANCE_M = 0.01
NOMINAL_DISTANCE_M = 0.6
_WRONG_SIDE_PROBABILITY = 0.2


def edge_error_m(steps_m: Tensor) -> Tensor:
    """The expected error at a depth discontinuity, where a pixel may belong to the other surface."""
    return _WRONG_SIDE_PROBABILITY * steps_m


def confidence_from_error(expected_error_m: Tensor) -> Tensor:
    """Errors are assumed to be Laplace-distributed, which is what the model's uncertainty is trained for."""
    return 1 - torch.exp(-TOLERANCE_M / expected_error_m)


def confidence_without_anchor(uncertainty: Tensor) -> Tensor:
    """The confidence that the pixel would have with metric depth at a typical working distance."""
    return confidence_from_error(uncertainty * NOMINAL_DISTANCE_M)


def confidence_where_blind(confidence: Tensor, unusable: Tensor, measured: Tensor | None) -> Tensor:
    """Where glass could not be seen, the model's depth is worth nothing, and a reading may have passed through glass.

    Such a reading stays in the cloud, because something is there or nearer.
    """
    return confidence * (1 - unusable * (1 if measured is None else 1 - 0.5 * measured))
