"""Our own models on disk: `config.json`, and weights in `model.safetensors`."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from cdpr_ros.core.writing import atomically, write_json

Config = TypeVar("Config")

_WEIGHTS_FILE = "model.safetensors"
_SCALE_SUFFIX = ".step"
_MIN_QUANTIZED_ELEMENTS = 20_000
_LEAST_RANGE = 1e-12


def save_model(folder: Path, config: Any, weights: dict[str, Tensor]) -> None:
    save_weights(folder, weights)
    write_json(folder / "config.json", asdict(config))


def save_weights(folder: Path, weights: dict[str, Tensor], file_name: str = _WEIGHTS_FILE) -> None:
    stored = {name: value.cpu().contiguous() for name, value in weights.items()}
    with atomically(folder / file_name) as file:
        file.write_bytes(save(stored, {"crc32": checksum(stored)}))


def quantized(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Large tensors in per-channel int8, so that the bundled weights fit into the package."""
    stored = {}
    for name, value in weights.items():
        if value.numel() >= _MIN_QUANTIZED_ELEMENTS:
            scale = value.abs().amax(tuple(range(1, value.ndim)), keepdim=True).clamp(min=_LEAST_RANGE) / 127
            stored[name + _SCALE_SUFFIX], value = scale.flatten(), (value / scale).round().to(torch.int8)
        stored[name] = value
    return stored


def load_config(folder: Path, kind: type[Config], oldest_format: int = 1) -> Config:
    """`kind` is a dataclass whose `format_version` defaults to the current one. Missing fields get their defaults."""
    fields, current = json.loads((folder / "config.json").read_bytes()), vars(kind())
    formats = range(oldest_format, current["format_version"] + 1)
    if fields.keys() - current.keys() or fields.get("format_version") not in formats:
        raise ValueError("it is another kind of model, or in a newer format, for which you must update cdpr_ros")
    return kind(**fields)


def load_weights(folder: Path, file_name: str = _WEIGHTS_FILE) -> dict[str, Tensor]:
    with safe_open(folder / file_name, "pt") as file:
        stored, recorded = (
            {name: file.get_tensor(name) for name in list(file.keys())},
            (file.metadata() or {}).get("crc32"),
        )
    scales = {name: stored[name + _SCALE_SUFFIX] for name in stored if name + _SCALE_SUFFIX in stored}
    if recorded not in (None, checksum(stored)) or not all(_is_whole(stored[name], scales[name]) for name in scales):
        raise ValueError(f"{file_name} is damaged; copy or install it again")
    return {
        name: torch.einsum("r...,r->r...", value.float(), scales[name]) if name in scales else value
        for name, value in stored.items()
        if not name.endswith(_SCALE_SUFFIX)
    }


def checksum(stored: dict[str, Tensor]) -> str:
    return str(reduce(lambda crc, name: zlib.crc32(stored[name].numpy().tobytes(), crc), sorted(stored), 0))


def _is_whole(values: Tensor, scale: Tensor) -> bool:
    """For files without a checksum: quantization makes every channel that is not empty reach 127."""
    reaches_limit = values.reshape(len(values), -1).abs().amax(1) == 127
    return bool(((scale > 0) & (reaches_limit | (scale < _LEAST_RANGE))).all())
