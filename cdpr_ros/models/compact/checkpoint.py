"""The compact model on disk: its trained weights, without the backbone's own."""

from __future__ import annotations

from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from transformers import Dinov2Model

from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.network import CompactNetwork
from cdpr_ros.models.hub import load_from_hub
from cdpr_ros.models.storage import load_config, load_weights, save_model

BUNDLED = Path(__file__).with_name("weights")
_PRETRAINED = "backbone.pretrained."


@dataclass(frozen=True)
class CompactConfig:
    format_version: int = 2
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    adapter_rank: int = 80
    first_adapted_block: int = 2
    trained_pixels: int = 416 * 320
    uses_polarization: bool = True
    # These three are measured after training. A file without them gets the values that it has always run with.
    input_scale: float = 1.2  # inference runs on sides this much longer than in training, which shows thin glass better
    depth_range_exponent: float = 0.8  # the predicted log-depth range grows with this power of the input's side
    uncertainty_gain: float = 1.2  # the error on unseen scenes, over the error that the network expects


def load_dinov2(config: CompactConfig) -> Dinov2Model:
    def load(folder: Path) -> Dinov2Model:
        with redirect_stderr(StringIO()):  # its progress bar, for milliseconds of work, would litter the node's log
            return Dinov2Model.from_pretrained(folder)

    return load_from_hub(config.backbone, load, config.backbone_revision)


def build_network(config: CompactConfig) -> CompactNetwork:
    return CompactNetwork(Backbone(load_dinov2(config), config.adapter_rank, config.first_adapted_block))


def load_network(folder: Path) -> tuple[CompactNetwork, CompactConfig]:
    config = load_config(folder, CompactConfig)
    network = build_network(config)
    pretrained = {name: value for name, value in network.state_dict().items() if name.startswith(_PRETRAINED)}
    network.load_state_dict(load_weights(folder) | pretrained)
    return network, config


def save_network(folder: Path, network: CompactNetwork, config: CompactConfig) -> None:
    trained = {name: value for name, value in network.state_dict().items() if not name.startswith(_PRETRAINED)}
    save_model(folder, config, trained)
