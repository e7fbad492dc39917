"""Normal integration: refines a model's depth with its normals, which give surface slopes much more accurately."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed

_CORRECTION_RADIUS = 3.0  # as a fraction of the image's width, per unit of uncertainty
_UNCERTAINTY_RANGE = (0.002, 0.1)
_DISCONTINUITY_SLOPE = 2.0  # a larger disagreement of depth and normals is an edge, which normals cannot show
_MIN_FACING = 0.15
_ITERATIONS = 40


def refine_depth_with_normals(depth: Tensor, normals: Tensor, uncertainty: Tensor, camera: Camera) -> Tensor:
    """Fit `depth` (H, W), known up to scale, to the slopes of `normals` (3, H, W). The result's maximum is 1.

    This is a least-squares fit in log depth. Uncertain pixels move the most, and depth discontinuities are kept.
    """
    return _refine(depth, normals, uncertainty, camera.rays(depth.device), depth.new_tensor([camera.fy, camera.fx]))


@cuda_graphed
def _refine(depth: Tensor, normals: Tensor, uncertainty: Tensor, rays: Tensor, focals_px: Tensor) -> Tensor:
    log_depth = depth.log()
    facing = -(normals * rays).sum(0).clamp(max=-_MIN_FACING)
    weights, gradient_errors = [], []
    for axis, (tilt, focal) in enumerate(((normals[1], focals_px[0]), (normals[0], focals_px[1]))):
        gradient_error = (tilt / facing / focal).unfold(axis, 2, 1).mean(-1) - log_depth.diff(dim=axis)
        weights.append((1 + (gradient_error * focal / _DISCONTINUITY_SLOPE).square()) ** -2)
        gradient_errors.append(gradient_error)
    data_weight = (_CORRECTION_RADIUS * max(depth.shape) * uncertainty.clamp(*_UNCERTAINTY_RANGE)) ** -2
    log_depth = log_depth + _screened_poisson(data_weight, weights, gradient_errors)
    return (log_depth - log_depth.max()).exp()


def _screened_poisson(data_weight: Tensor, weights: list[Tensor], target_gradients: list[Tensor]) -> Tensor:
    """Solve for a field whose gradients are near `target_gradients`, and which `data_weight` pulls towards zero."""
    down, right = weights

    def to_pixels(total: Tensor, flow_down: Tensor, flow_right: Tensor) -> Tensor:
        total[1:] += flow_down
        total[:-1] -= flow_down
        total[:, 1:] += flow_right
        total[:, :-1] -= flow_right
        return total

    links = functional.pad(down, (0, 0, 1, 1)).unfold(0, 2, 1) + functional.pad(right, (1, 1)).unfold(1, 2, 1)
    return _conjugate_gradients(
        lambda field: to_pixels(data_weight * field, down * field.diff(dim=0), right * field.diff(dim=1)),
        to_pixels(torch.zeros_like(data_weight), down * target_gradients[0], right * target_gradients[1]),
        diagonal=data_weight + links.sum(-1),
    )


def _conjugate_gradients(system: Callable[[Tensor], Tensor], residual: Tensor, diagonal: Tensor) -> Tensor:
    """Runs a fixed number of iterations, because a convergence test would make the GPU wait for the CPU."""
    solution, direction = torch.zeros_like(residual), residual / diagonal
    energy = _dot(residual, direction)
    for _ in range(_ITERATIONS):
        response = system(direction)
        step_size = energy / _dot(direction, response)
        solution.addcmul_(direction, step_size)
        residual.addcmul_(response, step_size, value=-1)
        scaled, before = residual / diagonal, energy
        energy = _dot(residual, scaled)
        direction = scaled.addcmul_(direction, energy / before)
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten() + 1e-30
