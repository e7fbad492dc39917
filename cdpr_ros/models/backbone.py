"""DINOv2 with low-rank adapters: the compact model's prior on what scenes look like."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

CELL = 16  # input pixels a token; the backbone's own patches are 14
_TAPS = (3, 6, 9, 12)
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Adapter(nn.Module):
    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        self.hook = layer.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ self.down.T @ self.up.T)


class Backbone(nn.Module):
    """Adapters are stored by position. peft stores them by module name, and transformers renames those."""

    def __init__(self, pretrained: Dinov2Model, rank: int, first_adapted_block: int) -> None:
        super().__init__()
        self.pretrained = pretrained.requires_grad_(False)
        self._first_adapted_block = first_adapted_block
        self.adapters = nn.ModuleList(Adapter(layer, rank) for layer in self._adapted_layers())
        self.channels: int = pretrained.config.hidden_size * len(_TAPS)

    def _adapted_layers(self) -> Iterator[nn.Linear]:
        blocks = self.pretrained.encoder.layer[self._first_adapted_block :]
        return (module for module in blocks.modules() if isinstance(module, nn.Linear))

    @torch.no_grad()
    def merge_adapters(self) -> None:
        """Fold the adapters into the weights, so that inference does not pay for them."""
        for layer, adapter in zip(self._adapted_layers(), self.adapters, strict=True):
            assert isinstance(adapter, Adapter)
            layer.weight = nn.Parameter(layer.weight + adapter.up @ adapter.down, requires_grad=False)
            adapter.hook.remove()
        self.adapters = nn.ModuleList()

    def forward(self, rgb: Tensor) -> Tensor:
        """(B, 3, H, W), 0 to 1, to features (B, channels, H / CELL, W / CELL)."""
        rows, columns = rgb.shape[-2] // CELL, rgb.shape[-1] // CELL
        patch = self.pretrained.config.patch_size
        pixels = functional.interpolate(rgb, (rows * patch, columns * patch), mode="bicubic")
        mean, deviation = rgb.new_tensor([_IMAGENET_MEAN, _IMAGENET_STD])[..., None, None]
        states = self.pretrained((pixels - mean) / deviation, output_hidden_states=True).hidden_states
        tokens = torch.cat([functional.layer_norm(states[tap][:, 1:], states[tap].shape[-1:]) for tap in _TAPS], -1)
        return tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
