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
    # With all rows laid end to end, a pixel's neighbours are a fixed stride away, and each step is one fast operation.
    strides, diagonal = (data_weight.shape[1], 1), data_weight.flatten().clone()
    target, links = torch.zeros_like(diagonal), []
    for stride, padding, weight, gradient in zip(
        strides, ((0, 0, 0, 1), (0, 1)), weights, target_gradients, strict=True
    ):
        link, flow = (functional.pad(each, padding).flatten()[:-stride] for each in (weight, weight * gradient))
        diagonal[stride:] += link
        diagonal[:-stride] += link
        target[stride:] += flow
        target[:-stride] -= flow
        links.append(link)
    scale = diagonal.rsqrt()  # Jacobi preconditioning, which makes the diagonal 1
    links = [-link * scale[stride:] * scale[:-stride] for stride, link in zip(strides, links, strict=True)]

    def system(field: Tensor) -> Tensor:
        response = field.clone()
        for stride, link in zip(strides, links, strict=True):
            response[stride:].addcmul_(link, field[:-stride])
            response[:-stride].addcmul_(link, field[stride:])
        return response

    return (scale * _conjugate_gradients(system, scale * target)).view_as(data_weight)


def _conjugate_gradients(system: Callable[[Tensor], Tensor], residual: Tensor) -> Tensor:
    """Runs a fixed number of iterations, because a convergence test would make the GPU wait for the CPU."""
    solution, direction, energy = torch.zeros_like(residual), residual.clone(), residual @ residual + 1e-30
    for _ in range(_ITERATIONS):
        response = system(direction)
        step_size = energy / (direction @ response + 1e-30)
        solution.addcmul_(direction, step_size)
        residual.addcmul_(response, step_size, value=-1)
        energy, before = residual @ residual + 1e-30, energy
        direction = residual.addcmul(direction, energy / before)
    return solution
