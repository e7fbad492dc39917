"""DINOv2 with low-rank adapters: the compact model's prior on what scenes look like."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

if TYPE_CHECKING:
    from transformers import Dinov2Model

CELL = 16  # input pixels a token; the backbone's own patches are 14
_TAPS = (3, 6, 9, 12)
_HINTS_AFTER = 6  # blocks; the earlier ones see only the picture, which protects their prior
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class LoraAdapter(nn.Module):
    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        layer.forward = partial(self.adapted, layer)  # type: ignore[method-assign]

    def adapted(self, layer: nn.Linear, tokens: Tensor) -> Tensor:
        return functional.linear(tokens, layer.weight + self.up @ self.down, layer.bias)


class Backbone(nn.Module):
    """Adapters are stored by position. peft stores them by module name, and transformers renames those."""

    def __init__(self, pretrained: Dinov2Model, rank: int, first_adapted_block: int) -> None:
        super().__init__()
        self.pretrained = pretrained.requires_grad_(False)
        self._first_adapted_block = first_adapted_block
        self.adapters = nn.ModuleList(LoraAdapter(layer, rank) for layer in self._adapted_layers())
        self.width: int = pretrained.config.hidden_size
        self.channels = self.width * len(_TAPS)
        self.mean = nn.Buffer(torch.tensor(_IMAGENET_MEAN)[:, None, None], persistent=False)
        self.deviation = nn.Buffer(torch.tensor(_IMAGENET_STD)[:, None, None], persistent=False)

    def _adapted_layers(self) -> Iterator[nn.Linear]:
        blocks = self.pretrained.encoder.layer[self._first_adapted_block :]
        return (module for module in blocks.modules() if isinstance(module, nn.Linear))

    @torch.no_grad()
    def merge_adapters(self) -> None:
        """Fold the adapters into the weights, so that inference does not pay for them."""
        for layer, adapter in zip(self._adapted_layers(), self.adapters, strict=True):
            assert isinstance(adapter, LoraAdapter)
            layer.weight = nn.Parameter(layer.weight + adapter.up @ adapter.down, requires_grad=False)
            del layer.forward
        self.adapters = nn.ModuleList()

    def forward(self, rgb: Tensor, hints: Tensor) -> Tensor:
        """`rgb` (B, 3, H, W), 0 to 1, and `hints` (B, width, H / CELL, W / CELL) to features of the hints' size."""
        rows, columns = hints.shape[-2:]
        patch = self.pretrained.config.patch_size
        pixels = _bicubic(_bicubic(rgb, columns * patch).mT, rows * patch).mT
        tokens, taps = self.pretrained.embeddings((pixels - self.mean) / self.deviation), []
        for depth, block in enumerate(self.pretrained.encoder.layer, 1):
            tokens = block(tokens)
            if depth in _TAPS:
                taps.append(functional.layer_norm(tokens[:, 1:], (self.width,)))
            if depth == _HINTS_AFTER:
                tokens = tokens + functional.pad(hints.flatten(2).mT, (0, 0, 1, 0))  # the class token gets none
        return torch.cat(taps, -1).unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


def _bicubic(maps: Tensor, width: int) -> Tensor:
    """Resizes the last axis as torch's `interpolate` does, but by a matrix product, which OpenVINO runs much faster."""
    sources = torch.arange(maps.shape[-1] + 4, device=maps.device)[:, None] - 1.5
    distance = ((torch.arange(width, device=maps.device) + 0.5) * maps.shape[-1] / width - sources).abs().clamp(max=2)
    near, far = (1.25 * distance - 2.25) * distance**2 + 1, -0.75 * (distance - 1) * (distance - 2) ** 2
    return functional.pad(maps, (2, 2, 0, 0), mode="replicate") @ near.where(distance < 1, far).to(maps.dtype)
