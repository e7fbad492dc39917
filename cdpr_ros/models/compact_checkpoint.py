"""The compact model on disk: `config.json` and the trained weights, without the backbone's own."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from transformers import Dinov2Model

from cdpr_ros.errors import ModelError
from cdpr_ros.models.backbone import Backbone
from cdpr_ros.models.compact_network import CompactNetwork
from cdpr_ros.models.hub import load_from_hub

BUNDLED = Path(__file__).with_name("compact_weights")
_FORMAT_VERSION = 2
_PRETRAINED = "backbone.pretrained."
_STEP = ".step"
_SMALLEST_QUANTISED = 20_000


@dataclass(frozen=True)
class CompactConfig:
    format_version: int = _FORMAT_VERSION
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    adapter_rank: int = 80
    first_adapted_block: int = 2
    trained_pixels: int = 416 * 320
    uses_polarization: bool = True


def build_network(config: CompactConfig) -> CompactNetwork:
    pretrained = load_from_hub(config.backbone, Dinov2Model.from_pretrained, config.backbone_revision)
    return CompactNetwork(Backbone(pretrained, config.adapter_rank, config.first_adapted_block))


def load_network(folder: Path) -> tuple[CompactNetwork, CompactConfig]:
    fields = json.loads((folder / "config.json").read_bytes())
    if fields.get("format_version") != _FORMAT_VERSION:
        raise ModelError(
            f"{folder} is not a compact model in format {_FORMAT_VERSION}; if it is newer, update cdpr_ros"
        )
    config = CompactConfig(**fields)
    network = build_network(config)
    pretrained = {name: value for name, value in network.state_dict().items() if name.startswith(_PRETRAINED)}
    network.load_state_dict(_from_bytes(load_file(folder / "model.safetensors")) | pretrained)
    return network, config


def save_network(folder: Path, network: CompactNetwork, config: CompactConfig) -> None:
    trained = {name: value for name, value in network.state_dict().items() if not name.startswith(_PRETRAINED)}
    write_atomically(folder / "model.safetensors", save(_as_bytes(trained)))
    write_atomically(folder / "config.json", f"{json.dumps(asdict(config), indent=2)}\n".encode())


def write_atomically(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".{path.name}")
    unfinished.write_bytes(content)
    unfinished.replace(path)


def _as_bytes(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Large weights as int8 with a step for each row, which fits twice the network into the package."""
    stored = {}
    for name, value in weights.items():
        if value.numel() >= _SMALLEST_QUANTISED:
            step = value.abs().amax(tuple(range(1, value.ndim)), keepdim=True).clamp(min=1e-12) / 127
            stored[name + _STEP], value = step.flatten(), (value / step).round().to(torch.int8)
        stored[name] = value.contiguous()
    return stored


def _from_bytes(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: torch.einsum("r...,r->r...", value.float(), stored[name + _STEP]) if name + _STEP in stored else value
        for name, value in stored.items()
        if not name.endswith(_STEP)
    }
