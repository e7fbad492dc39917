"""Reshapes a model's depth by its normals, which show a surface's slope much better than the depth does."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.cuda_graphs import cuda_graphed

_REACH = 3.0  # how far a correction spreads, as a share of the image's width, for each unit of uncertainty
_UNCERTAINTY_RANGE = (0.002, 0.1)
_STEP_SLOPE = 2.0  # where depth and normals differ by this slope, there is a step that normals cannot show
_LEAST_FACING = 0.15
_ITERATIONS = 40


def refine_depth_with_normals(depth: Tensor, normals: Tensor, uncertainty: Tensor, camera: Camera) -> Tensor:
    """`depth` (H, W), right up to a scale, with the slopes of `normals` (3, H, W). Its largest value becomes 1.

    A least-squares compromise in log depth, in which uncertain pixels give way and steps stay.
    """
    return _reshaped(depth, normals, uncertainty, camera.rays(depth.device), camera)


@cuda_graphed
def _reshaped(depth: Tensor, normals: Tensor, uncertainty: Tensor, rays: Tensor, camera: Camera) -> Tensor:
    log_depth = depth.log()
    facing = -(normals * rays).sum(0).clamp(max=-_LEAST_FACING)
    weights, misfits = [], []
    for axis, (tilt, focal) in enumerate(((normals[1], camera.fy), (normals[0], camera.fx))):
        misfit = (tilt / facing / focal).unfold(axis, 2, 1).mean(-1) - log_depth.diff(dim=axis)
        weights.append((1 + (misfit * focal / _STEP_SLOPE).square()) ** -2)
        misfits.append(misfit)
    stiffness = (_REACH * max(depth.shape) * uncertainty.clamp(*_UNCERTAINTY_RANGE)) ** -2
    log_depth = log_depth + _screened_poisson(stiffness, weights, misfits)
    return (log_depth - log_depth.max()).exp()


def _screened_poisson(stiffness: Tensor, weights: list[Tensor], steps: list[Tensor]) -> Tensor:
    """The field that stays near zero by `stiffness`, and whose differences along each axis are near `steps`."""
    down, right = weights

    def to_pixels(total: Tensor, flow_down: Tensor, flow_right: Tensor) -> Tensor:
        total[1:] += flow_down
        total[:-1] -= flow_down
        total[:, 1:] += flow_right
        total[:, :-1] -= flow_right
        return total

    links = functional.pad(down, (0, 0, 1, 1)).unfold(0, 2, 1) + functional.pad(right, (1, 1)).unfold(1, 2, 1)
    return _conjugate_gradients(
        lambda field: to_pixels(stiffness * field, down * field.diff(dim=0), right * field.diff(dim=1)),
        to_pixels(torch.zeros_like(stiffness), down * steps[0], right * steps[1]),
        diagonal=stiffness + links.sum(-1),
    )


def _conjugate_gradients(system: Callable[[Tensor], Tensor], residual: Tensor, diagonal: Tensor) -> Tensor:
    """For a fixed number of rounds, since a GPU cannot stop early without waiting for the CPU."""
    solution, direction = torch.zeros_like(residual), residual / diagonal
    energy = _dot(residual, direction)
    for _ in range(_ITERATIONS):
        response = system(direction)
        stride = energy / _dot(direction, response)
        solution.addcmul_(direction, stride)
        residual.addcmul_(response, stride, value=-1)
        scaled, before = residual / diagonal, energy
        energy = _dot(residual, scaled)
        direction = scaled.addcmul_(direction, energy / before)
    return solution


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.flatten() @ second.flatten() + 1e-30
