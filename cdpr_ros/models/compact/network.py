"""The compact network: a DINOv2 prior, gated RGB and polarization detail, and one decoder."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.models.compact.backbone import CELL, Backbone
from cdpr_ros.models.gate import Gate

_WIDTHS = (32, 64, 128, 256)  # at 1/2, 1/4, 1/8 and 1/16 of the input
_HINT_GAIN = 0.05  # the backbone's tokens are small, and an optimiser's steps are not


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


def _view_cues(rays: Tensor, table_normal: Tensor) -> Tensor:
    """(B, 9, H / CELL, W / CELL): where each cell looks and, if the table's tilt is known, how it meets the table."""
    centres, normal = functional.avg_pool2d(rays, CELL), table_normal[..., None, None]
    facing, is_known = -(centres * normal).sum(1, keepdim=True), normal.norm(dim=1, keepdim=True)
    constants = torch.cat([_angular_size(rays), is_known, normal], 1).expand(-1, -1, *centres.shape[2:])
    return 2 * torch.cat([centres[:, :2], facing, is_known * facing.clamp(min=0.1).log(), constants], 1)


def _doubled_sharply(maps: Tensor, logits: Tensor) -> Tensor:
    """Each new pixel is its own blend of 3 x 3 old ones, so that an edge in depth can stay a step."""
    height, width = maps.shape[-2:]
    weights = logits.contiguous().unflatten(1, (9, 1, 4)).softmax(1).unbind(1)
    padded = functional.pad(maps.contiguous(), (1, 1, 1, 1), mode="replicate")[:, :, None]
    neighbours = [padded[..., top : top + height, left : left + width] for top in range(3) for left in range(3)]
    blend = weights[0] * neighbours[0]
    for weight, neighbour in zip(weights[1:], neighbours[1:], strict=True):
        blend = blend.addcmul(weight, neighbour)
    return functional.pixel_shuffle(blend.flatten(1, 2), 2)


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
        self.view = nn.Sequential(nn.Conv2d(9, eighth, 1), nn.GELU(), nn.Conv2d(eighth, backbone.width + sixteenth, 1))
        self.polarization_hints = nn.Conv2d(quarter, backbone.width, 4, stride=4, bias=False)
        self.to_eighth, self.to_sixteenth = _halving(quarter, eighth), _halving(eighth, sixteenth, kernel=2)
        self.prior = _convolution(backbone.channels, sixteenth, 1)
        self.prior_detail = nn.Sequential(_convolution(backbone.channels, 4 * eighth, 1), nn.PixelShuffle(2))
        self.stages = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count)))
            for width, count in zip(_WIDTHS[::-1], (2, 3, 2, 1), strict=True)
        )
        self.narrowing = nn.ModuleList(nn.Conv2d(2 * width, width, 1) for width in (eighth, quarter, half))
        self.blending = nn.Conv2d(half, 36, 1)
        self.head = nn.Conv2d(half, 6, 1)
        nn.init.normal_(self.head.weight, std=0.02)

    def forward(
        self, rgb: Tensor, polarization: Tensor, has_polarization: Tensor, rays: Tensor, table_normal: Tensor
    ) -> Maps:
        """`rgb` 0 to 1, CDPR's `polarization` encoding and `rays` are (B, 3, H, W).

        `has_polarization` is (B,). `table_normal` (B, 3) faces the camera, and is zero where it is unknown.
        """
        half, quarter, gated_cues, gate = self._fuse(rgb, polarization, has_polarization)
        view_hints, view = self.view(_view_cues(rays, table_normal).to(rgb.dtype)).tensor_split(
            [self.backbone.width], 1
        )
        prior = self.backbone(rgb, _HINT_GAIN * (view_hints + self.polarization_hints(gated_cues)))
        eighth = self.to_eighth(quarter)

        features = self.stages[0](self.to_sixteenth(eighth) + self.prior(prior) + view)
        for level, skip in enumerate((eighth + self.prior_detail(prior), quarter, half)):
            features = self.stages[level + 1](_doubled(self.narrowing[level](features)).to(skip.dtype) + skip)

        blending = self.blending(features)
        with torch.autocast("cuda" if rgb.is_cuda else "cpu", enabled=False):  # or depth would come out in steps
            maps = _doubled_sharply(self.head(features.float()), blending.float())
            log_depth, normals, glass, log_uncertainty = maps.split([1, 3, 1, 1], 1)
            normals = normals - rays
            normals = normals * normals.square().sum(1, keepdim=True).clamp(min=1e-12).rsqrt()
            log_depth = 0.25 * _angular_size(rays) * log_depth
            return Maps(log_depth, normals, 2 * glass - 2, log_uncertainty - 4, gate.float())

    def _fuse(self, rgb: Tensor, polarization: Tensor, has_polarization: Tensor) -> tuple[Tensor, ...]:
        # Most surfaces polarize by a few percent. Stretch that range, and mute the angle where it is only noise.
        strength = torch.tanh(2.5 * (polarization[:, :1] + 1))
        cues = torch.cat([rgb - 0.5, strength, strength * polarization[:, 1:]], 1)
        rgb_half, rgb_quarter = self.rgb_stem(rgb - 0.5)
        cue_half, cue_quarter = self.polarization_stem(cues.contiguous(memory_format=torch.channels_last))
        gate = self.gate(rgb_quarter, cue_quarter)
        gate = gate * has_polarization.to(gate.dtype)[:, None, None, None]
        half = torch.lerp(rgb_half, cue_half, _doubled(gate).to(rgb_half.dtype))
        return half, torch.lerp(rgb_quarter, cue_quarter, gate), gate * cue_quarter, gate
