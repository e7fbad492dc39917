"""The range of each large layer's input, which running that layer in int8 needs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from cdpr_ros.models.storage import load_weights, save_weights

Ranges = dict[str, Tensor]  # by the name of a layer's weight: the lowest and the highest value (2, C) of each channel

RANGES_FILE = "activation_ranges.safetensors"
_LEAST_WEIGHTS, _LEAST_CHANNELS = 8000, 32  # smaller layers take little time, and include the first and the last ones


@contextmanager
def recording_ranges(network: nn.Module) -> Iterator[Ranges]:
    """The result covers every pass that `network` makes within this context."""
    ranges: Ranges = {}

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = (inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]).flatten(0, -2)
        ranges[name] = torch.stack(torch.cat([values, ranges.get(name, values[:1])]).aminmax(dim=0))

    hooks = [
        layer.register_forward_pre_hook(partial(record, f"{name}.weight"))
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Linear)
        and layer.weight.numel() > _LEAST_WEIGHTS
        and min(layer.weight.shape[:2]) >= _LEAST_CHANNELS
    ]
    try:
        yield ranges
    finally:
        for hook in hooks:
            hook.remove()


def save_ranges(folder: Path, ranges: Ranges) -> None:
    """A layer that only ever got zeros is left out, and so stays in float32."""
    save_weights(folder, {name: values for name, values in ranges.items() if values.any()}, RANGES_FILE)


def load_ranges(folder: Path) -> Ranges:
    """Empty for a model that has not been calibrated."""
    return load_weights(folder, RANGES_FILE) if (folder / RANGES_FILE).exists() else {}
