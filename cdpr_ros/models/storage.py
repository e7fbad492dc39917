"""Our own models on disk: `config.json`, and weights in `model.safetensors`."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from cdpr_ros.core.writing import atomically, write_json

Config = TypeVar("Config")

_SCALE_SUFFIX = ".step"
_MIN_QUANTIZED_ELEMENTS = 20_000


def save_model(folder: Path, config: Any, weights: dict[str, Tensor]) -> None:
    """Large tensors get per-channel int8 quantization, so that a network of twice the size fits into the package."""
    stored = {}
    for name, value in weights.items():
        if value.numel() >= _MIN_QUANTIZED_ELEMENTS:
            scale = value.abs().amax(tuple(range(1, value.ndim)), keepdim=True).clamp(min=1e-12) / 127
            stored[name + _SCALE_SUFFIX], value = scale.flatten(), (value / scale).round().to(torch.int8)
        stored[name] = value.contiguous()
    with atomically(folder / "model.safetensors") as file:
        file.write_bytes(save(stored))
    write_json(folder / "config.json", asdict(config))


def load_config(folder: Path, kind: type[Config], oldest_format: int = 1) -> Config:
    """`kind` is a dataclass whose `format_version` defaults to the current one. Missing fields get their defaults."""
    fields, current = json.loads((folder / "config.json").read_bytes()), vars(kind())
    formats = range(oldest_format, current["format_version"] + 1)
    if fields.keys() - current.keys() or fields.get("format_version") not in formats:
        raise ValueError("it is another kind of model, or in a newer format, for which you must update cdpr_ros")
    return kind(**fields)


def load_weights(folder: Path) -> dict[str, Tensor]:
    stored = load_file(folder / "model.safetensors")
    return {
        name: torch.einsum("r...,r->r...", value.float(), stored[name + _SCALE_SUFFIX])
        if name + _SCALE_SUFFIX in stored
        else value
        for name, value in stored.items()
        if not name.endswith(_SCALE_SUFFIX)
    }
