"""The compact model on disk: `config.json` and the trained weights, without the backbone's own."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors.torch import load_file, save_file
from transformers import Dinov2Model

from cdpr_ros.errors import ModelError
from cdpr_ros.models.backbone import Backbone
from cdpr_ros.models.compact_network import CompactNetwork
from cdpr_ros.models.hub import load_from_hub

BUNDLED = Path(__file__).with_name("compact_weights")
_FORMAT_VERSION = 1
_PRETRAINED = "backbone.pretrained."


@dataclass(frozen=True)
class CompactConfig:
    format_version: int = _FORMAT_VERSION
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    adapter_rank: int = 32
    first_adapted_block: int = 3
    trained_pixels: int = 320 * 240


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
    network.load_state_dict(load_file(folder / "model.safetensors") | pretrained)
    return network, config


def save_network(folder: Path, network: CompactNetwork, config: CompactConfig) -> None:
    trained = {
        name: (value.half() if value.ndim > 1 else value).contiguous()
        for name, value in network.state_dict().items()
        if not name.startswith(_PRETRAINED)
    }
    save_file(trained, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(asdict(config), indent=2) + "\n")
