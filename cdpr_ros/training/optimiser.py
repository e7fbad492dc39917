"""Muon, which learns more from each step than Adam does when steps are few."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def muon_and_adam(*groups: tuple[Iterable[Tensor], float]) -> list[torch.optim.Optimizer]:
    """For groups of weights, each with its learning rate: Muon for the matrices, and Adam for the rest."""
    matrices, others = [], []
    for weights, rate in groups:
        is_matrix = {weight: weight.ndim > 1 and min(weight.shape[:2]) > 9 for weight in weights}
        matrices.append({"params": [weight for weight in is_matrix if is_matrix[weight]], "lr": rate})
        others.append({"params": [weight for weight in is_matrix if not is_matrix[weight]], "lr": rate})
    return [Muon(matrices), torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)]


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised, and scaled so that Adam's learning rates apply.

    torch's own Muon takes no convolution weights and computes in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"momentum": 0.9, "weight_decay": 0.05})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # one call for all weights of a shape, or a GPU would mostly wait
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                gradients = torch.stack([weight.grad for weight in weights])
                momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
                momentum.lerp_(gradients, 1 - group["momentum"])
                updates = _orthogonalised(gradients.lerp(momentum, group["momentum"]).flatten(2))
                size = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, updates.to(gradients.dtype).reshape(gradients.shape).unbind(), alpha=size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring all singular values of (N, rows, columns) near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices
