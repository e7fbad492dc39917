"""The compact model on disk: its trained weights, without the backbone's own."""

from __future__ import annotations

from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.network import CompactNetwork
from cdpr_ros.models.compact.quantization import RANGES_FILE
from cdpr_ros.models.hub import load_from_hub
from cdpr_ros.models.storage import load_config, load_weights, save_model

if TYPE_CHECKING:
    from transformers import Dinov2Model

BUNDLED = Path(__file__).with_name("weights")
_PRETRAINED = "backbone.pretrained."
_SINCE_FORMAT_3 = ("depth_", "mask_head", "shape_")


@dataclass(frozen=True)
class CompactConfig:
    format_version: int = 3
    backbone: str = "facebook/dinov2-small"
    backbone_revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    adapter_rank: int = 80
    first_adapted_block: int = 2
    trained_pixels: int = 416 * 320
    uses_polarization: bool = True
    uses_depth: bool = True
    input_scale: float = 1.2  # inference runs on sides this much longer than in training, which shows thin glass better
    depth_range_exponent: float = 0.8  # the predicted log-depth range grows with this power of the input's side
    uncertainty_gain: float = 1.2  # the error on unseen scenes, over the error that the network expects

    @property
    def knows_objects(self) -> bool:
        """And the table, and close-ups. A network learns all of these together with the depth camera."""
        return self.uses_depth


def load_dinov2(config: CompactConfig) -> Dinov2Model:
    from transformers import Dinov2Model  # takes seconds, and a compiled network does without it

    def load(folder: Path) -> Dinov2Model:
        with redirect_stderr(StringIO()):  # its progress bar, for milliseconds of work, would litter the node's log
            return Dinov2Model.from_pretrained(folder)

    return load_from_hub(config.backbone, load, config.backbone_revision)


def build_network(config: CompactConfig) -> CompactNetwork:
    return CompactNetwork(Backbone(load_dinov2(config), config.adapter_rank, config.first_adapted_block))


@dataclass(frozen=True, eq=False)
class Checkpoint:
    weights: dict[str, Tensor]  # as they were stored
    config: CompactConfig  # in the current format
    stored_format: int

    @classmethod
    def read(cls, folder: Path) -> Checkpoint:
        stored = load_config(folder, CompactConfig, oldest_format=2)
        config = replace(stored, format_version=3, uses_depth=False) if stored.format_version == 2 else stored
        return cls(load_weights(folder), config, stored.format_version)

    def network(self) -> CompactNetwork:
        network = build_network(self.config)
        pretrained = {name: value for name, value in network.state_dict().items() if name.startswith(_PRETRAINED)}
        weights = self.weights | pretrained
        network.load_state_dict(_from_format_2(weights, network) if self.stored_format == 2 else weights)
        return network

    def inference_network(self) -> CompactNetwork:
        """In float32 on the CPU, with its adapters and batch norms folded into the layers before them."""
        network = self.network().eval().requires_grad_(False)
        network.backbone.merge_adapters()
        for block in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
            if isinstance(block[0], nn.Conv2d) and isinstance(block[1], nn.BatchNorm2d):
                block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
        return network


def load_network(folder: Path) -> tuple[CompactNetwork, CompactConfig]:
    checkpoint = Checkpoint.read(folder)
    return checkpoint.network(), checkpoint.config


def _from_format_2(weights: dict[str, Tensor], untrained: CompactNetwork) -> dict[str, Tensor]:
    """What format 2 lacks is added so that it changes no output."""
    added = {name: value for name, value in untrained.state_dict().items() if name.startswith(_SINCE_FORMAT_3)}
    first_layer = "polarization_stem.to_half.0.weight"
    widened = {first_layer: functional.pad(weights[first_layer], (0, 0, 0, 0, 0, 2))} if first_layer in weights else {}
    return added | weights | widened


def save_network(folder: Path, network: CompactNetwork, config: CompactConfig) -> None:
    trained = {name: value for name, value in network.state_dict().items() if not name.startswith(_PRETRAINED)}
    (folder / RANGES_FILE).unlink(missing_ok=True)  # they were measured with the earlier weights
    save_model(folder, config, trained)
