"""The compact network: a DINOv2 prior, gated RGB and polarization detail, and one decoder.

Polarization stays out of the backbone, whose prior it would only disturb.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.models.backbone import Backbone
from cdpr_ros.models.gate import Gate

_WIDTHS = (24, 48, 96, 192)  # at 1/2, 1/4, 1/8 and 1/16 of the input


class Maps(NamedTuple):
    log_depth: Tensor  # (B, 1, H, W), up to a constant
    normals: Tensor  # (B, 3, H, W)
    glass_logit: Tensor  # (B, 1, H, W)
    log_uncertainty: Tensor  # (B, 1, H, W), of the anchored log depth
    gate: Tensor  # (B, 1, H / 4, W / 4)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    # An even kernel at stride 2 keeps pixel centres where bilinear upsampling expects them.
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _halving(inputs: int, outputs: int, kernel: int = 4) -> nn.Sequential:
    return _convolution(inputs, outputs, kernel, stride=2).append(nn.ReLU())


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def _angular_size(rays: Tensor) -> Tensor:
    """(B, 1, 1, 1). The same picture through a longer lens has less relief, which a network is slow to learn."""
    width, height = (rays[:, :2, -1, -1] - rays[:, :2, 0, 0]).unbind(1)
    return (width * height).sqrt()[:, None, None, None]


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_convolution(width, width), nn.ReLU(), _convolution(width, width))
        nn.init.constant_(self.layers.get_parameter("2.1.weight"), 0.2)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps)


class Stem(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.to_half = _halving(inputs, _WIDTHS[0])
        self.to_quarter = _halving(_WIDTHS[0], _WIDTHS[1])

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        half = self.to_half(maps)
        return half, self.to_quarter(half)


class CompactNetwork(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth = _WIDTHS
        self.backbone = backbone
        self.rgb_stem, self.polarization_stem = Stem(3), Stem(6)
        self.gate = Gate(quarter, widths=(16, 16))
        self.to_eighth, self.to_sixteenth = _halving(quarter, eighth), _halving(eighth, sixteenth, kernel=2)
        self.prior = _convolution(backbone.channels, sixteenth, 1)
        self.prior_detail = nn.Sequential(_convolution(backbone.channels, 4 * eighth, 1), nn.PixelShuffle(2))
        self.rays = nn.ModuleList(nn.Conv2d(2, width, 1) for width in _WIDTHS[::-1])
        self.stages = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count)))
            for width, count in zip(_WIDTHS[::-1], (2, 2, 1, 1), strict=True)
        )
        self.narrowing = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for width in (eighth, quarter, half))
        self.head = nn.Conv2d(half, 6, 3, padding=1, padding_mode="replicate")
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, rgb: Tensor, polarization: Tensor, has_polarization: Tensor, rays: Tensor) -> Maps:
        """`rgb` 0 to 1, CDPR's `polarization` encoding and `rays` are (B, 3, H, W); `has_polarization` is (B,)."""
        half, quarter, gate = self._fuse(rgb, polarization, has_polarization)
        prior = self.backbone(rgb)
        eighth = self.to_eighth(quarter)
        skips = (self.to_sixteenth(eighth) + self.prior(prior), eighth + self.prior_detail(prior), quarter, half)

        features = skips[0]
        for level, skip in enumerate(skips):
            if level:
                features = _doubled(self.narrowing[level - 1](features)) + skip
            directions = functional.avg_pool2d(rays[:, :2], 16 >> level).to(rgb.dtype)
            features = self.stages[level](features + self.rays[level](2 * directions))

        with torch.autocast(rgb.device.type, enabled=False):  # half precision would give depth in steps
            log_depth, normals, glass, log_uncertainty = _doubled(self.head(features.float())).split([1, 3, 1, 1], 1)
            normals = functional.normalize(normals - rays, dim=1)
            return Maps(
                0.25 * _angular_size(rays) * log_depth, normals, 2 * glass - 2, log_uncertainty - 4, gate.float()
            )

    def _fuse(self, rgb: Tensor, polarization: Tensor, has_polarization: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # Most surfaces polarize by a few percent. Stretch that range, and mute the angle where it is only noise.
        strength = torch.tanh(2.5 * (polarization[:, :1] + 1))
        cues = torch.cat([rgb - 0.5, strength, strength * polarization[:, 1:]], 1)
        rgb_half, rgb_quarter = self.rgb_stem(rgb - 0.5)
        cue_half, cue_quarter = self.polarization_stem(cues)
        gate = self.gate(rgb_quarter, cue_quarter)
        gate = gate * has_polarization.to(gate.dtype)[:, None, None, None]
        half = torch.lerp(rgb_half, cue_half, _doubled(gate).to(rgb_half.dtype))
        return half, torch.lerp(rgb_quarter, cue_quarter, gate), gate
