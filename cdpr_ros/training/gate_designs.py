"""The larger and smaller gates that the paper compares with its small CNN. It names them, but gives no sizes."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetModel

from cdpr_ros.core.resampling import resize
from cdpr_ros.models.gate import Gate

OTHER_GATE_FILE = "other_gate.pth"
_INPUTS, _WIDTH = 8, 64


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ReLU())


class _ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = {"depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]}
        self.body = ResNetModel(ResNetConfig.from_dict({"num_channels": _INPUTS, "layer_type": "basic"} | sizes))
        self.narrowing = _convolution(512, _WIDTH, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return resize(self.narrowing(self.body(maps).last_hidden_state), (maps.shape[2], maps.shape[3]))


class _UNet(nn.Module):
    def __init__(self, inputs: int = _INPUTS, width: int = _WIDTH, levels: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.down = _convolution(inputs, width, stride=stride)
        self.deeper = _UNet(width, 2 * width, levels - 1, stride=2) if levels > 1 else None
        self.up = _convolution(3 * width if self.deeper else width, width)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.down(maps)
        if self.deeper:
            maps = torch.cat([maps, resize(self.deeper(maps), (maps.shape[2], maps.shape[3]))], 1)
        return self.up(maps)


class _Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = _convolution(_INPUTS, _WIDTH)
        self.layers = nn.Sequential(
            *(nn.TransformerEncoderLayer(_WIDTH, 4, 128, 0, batch_first=True) for _ in range(2))
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(self.embedding(maps).flatten(2).mT).mT.unflatten(2, maps.shape[2:])


ENCODERS: dict[str, Callable[[], nn.Module]] = {
    "mlp": lambda: _convolution(_INPUTS, 128, 1) + _convolution(128, _WIDTH, 1),
    "resnet-18": _ResNet18,
    "u-net": _UNet,
    "transformer": _Transformer,
}


def other_gate(design: str) -> Gate:
    gate = Gate(widths=(_WIDTH,))
    gate.encoder = nn.Sequential(ENCODERS[design]())
    return gate
