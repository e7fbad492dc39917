"""The three reflection networks as one module, and how it is loaded."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from cdpr_ros.core.resampling import Size, resize
from cdpr_ros.models.hub import load_named
from cdpr_ros.models.reflection.cues import CUE_CHANNELS
from cdpr_ros.models.reflection.prior import GRID, TOKEN_WIDTH, Encoder, Generator
from cdpr_ros.models.reflection.restorer import CELL, Restorer
from cdpr_ros.models.storage import load_config, load_weights

BUNDLED = Path(__file__).with_name("weights")
CLEAN_CHANNELS = 4


@dataclass(frozen=True)
class ReflectionConfig:
    format_version: int = 1
    channels: int = 32
    stage: int = 1  # of training; after stage 1, the generator is still untrained
    uses_polarization: bool = True
    uses_prior: bool = True


class ReflectionNetwork(nn.Module):
    def __init__(self, config: ReflectionConfig) -> None:
        super().__init__()
        self.config = config
        self.teacher = Encoder(CUE_CHANNELS + CLEAN_CHANNELS, config.channels, TOKEN_WIDTH)  # only for training
        self.generator = Generator(CUE_CHANNELS, config.channels)
        self.restorer = Restorer(config.channels)

    def allowed(self, stokes: Tensor) -> Tensor:
        """The input (B, 3 Stokes, 3 colours, H, W), with S1 and S2 zeroed if the model does not use polarization."""
        if self.config.uses_polarization:
            return stokes
        return nn.functional.pad(stokes[:, :1], (0, 0, 0, 0, 0, 0, 0, 2))

    def guide(self, prior: Tensor, size: Size) -> Tensor:
        """The prior's tokens, upsampled to the guide map for a frame of `size`."""
        grid = prior.mT.unflatten(2, (GRID, GRID)).float()
        return self.config.uses_prior * resize(grid, (size[0] // CELL, size[1] // CELL))


def load_network(name: str) -> ReflectionNetwork:
    return load_named(name, _load, {"bundled": BUNDLED})


def _load(folder: Path) -> ReflectionNetwork:
    network = ReflectionNetwork(load_config(folder, ReflectionConfig))
    network.load_state_dict(load_weights(folder))
    return network
