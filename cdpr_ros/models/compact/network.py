"""The compact network: a DINOv2 prior, gated RGB and polarization, a depth camera, and one decoder."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.inputs import DEPTH_CHANNELS, POLARIZATION_CHANNELS, VIEW_CHANNELS, NetworkInput
from cdpr_ros.models.gate import Gate

_WIDTHS = (32, 64, 128, 256)  # at 1/2, 1/4, 1/8 and 1/16 of the input
_HINT_GAIN = 0.05  # the backbone's tokens are small, and an optimiser's steps are not

# The offset from the pixel's surface to the centre (3), the log length and diameter (2), and the log of their expected
# error (1), all in units of SHAPE_UNIT_PX; the direction of the top (3); the logit of an open top (1); and the axis
# as its products xx, yy, zz, xz, yx and zy (6). These have no sign, so they can be learned where both ends look alike.
SHAPE_PARTS = (3, 2, 1, 3, 1, 6)
SHAPE_UNIT_PX = 48


class Maps(NamedTuple):
    log_depth: Tensor  # (B, 1, H, W), up to a constant
    normals: Tensor  # (B, 3, H, W)
    glass_logit: Tensor  # (B, 1, H, W)
    log_uncertainty: Tensor  # (B, 1, H, W), of the anchored log depth
    gate: Tensor  # (B, 1, H / 4, W / 4)
    table_logit: Tensor  # (B, 1, H / 2, W / 2), the pixel shows the table itself
    object_logit: Tensor  # (B, 1, H / 2, W / 2), it shows a transparent object, or the cap or label of one
    outline_logit: Tensor  # (B, 1, H / 2, W / 2), it lies on the outline of such an object
    shapes: Tensor  # (B, 16, H / 4, W / 4), that object's bounding cylinder, split by SHAPE_PARTS


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    # An even kernel at stride 2 keeps pixel centres where bilinear upsampling expects them.
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def _halving(inputs: int, outputs: int, kernel: int = 4) -> nn.Sequential:
    return _convolution(inputs, outputs, kernel, stride=2).append(nn.ReLU())


def _zeroed(inputs: int, outputs: int, stride: int) -> nn.Conv2d:
    """Adds nothing until it is trained, so that a checkpoint without it gives the same results as before."""
    layer = nn.Conv2d(inputs, outputs, stride, stride, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2, mode="bilinear")


def _doubled_sharply(maps: Tensor, logits: Tensor) -> Tensor:
    """Each new pixel is its own blend of 3 x 3 old ones, so that an edge in depth can stay a step."""
    height, width = maps.shape[-2:]
    weights = logits.contiguous().unflatten(1, (9, 1, 4)).softmax(1).unbind(1)
    padded = functional.pad(maps.contiguous(), (1, 1, 1, 1), mode="replicate")[:, :, None]
    neighbours = [padded[..., top : top + height, left : left + width] for top in range(3) for left in range(3)]
    blend = weights[0] * neighbours[0]
    for weight, neighbour in zip(weights[1:], neighbours[1:], strict=True):
        blend = blend.addcmul(weight, neighbour)
    return blend.unflatten(2, (2, 2)).permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3)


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
        self.rgb_stem, self.polarization_stem = Stem(3), Stem(POLARIZATION_CHANNELS)
        self.gate = Gate(quarter, widths=(16, 16))
        self.view = nn.Sequential(
            nn.Conv2d(VIEW_CHANNELS, eighth, 1), nn.GELU(), nn.Conv2d(eighth, backbone.width + sixteenth, 1)
        )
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

        self.depth_stem = Stem(DEPTH_CHANNELS)
        self.depth_to_half, self.depth_to_quarter = _zeroed(half, half, 1), _zeroed(quarter, quarter, 1)
        self.depth_hints = _zeroed(quarter, backbone.width, 4)
        self.mask_head = nn.Sequential(nn.Conv2d(half, half, 1), nn.ReLU(), nn.Conv2d(half, 3, 1))
        self.shape_context = nn.Conv2d(eighth, quarter, 1)
        self.shape_head = nn.Sequential(
            _convolution(quarter, quarter), nn.ReLU(), nn.Conv2d(quarter, sum(SHAPE_PARTS), 1)
        )

    def forward(self, inputs: NetworkInput) -> Maps:
        half, quarter, gated_polarization, gate = self._fuse(inputs)
        depth_half, depth_quarter = self.depth_stem(inputs.depth)
        half, quarter = half + self.depth_to_half(depth_half), quarter + self.depth_to_quarter(depth_quarter)
        view_hints, view = self.view(inputs.view).tensor_split([self.backbone.width], 1)
        hints = view_hints + self.polarization_hints(gated_polarization) + self.depth_hints(depth_quarter)
        prior = self.backbone(inputs.rgb, _HINT_GAIN * hints)
        eighth = self.to_eighth(quarter)

        levels = [self.stages[0](self.to_sixteenth(eighth) + self.prior(prior) + view)]
        for level, skip in enumerate((eighth + self.prior_detail(prior), quarter, half)):
            levels.append(self.stages[level + 1](_doubled(self.narrowing[level](levels[-1])).to(skip.dtype) + skip))

        blending, masks = self.blending(levels[3]), self.mask_head(levels[3])
        shapes = self.shape_head(levels[2] + _doubled(self.shape_context(levels[1])).to(levels[2].dtype))
        with torch.autocast("cuda" if gate.is_cuda else "cpu", enabled=False):  # or depth would come out in steps
            maps = _doubled_sharply(self.head(levels[3].float()), blending.float())
            log_depth, normals, glass, log_uncertainty = maps.split([1, 3, 1, 1], 1)
            normals = normals - inputs.rays
            table, objects, outlines = (2 * masks.float()).split(1, 1)
            return Maps(
                log_depth=inputs.depth_unit * log_depth,
                normals=normals * normals.square().sum(1, keepdim=True).clamp(min=1e-12).rsqrt(),
                glass_logit=2 * glass - 2,
                log_uncertainty=log_uncertainty - 4,
                gate=gate.float(),
                table_logit=table,
                object_logit=objects - 2,
                outline_logit=outlines - 4,
                shapes=shapes.float(),
            )

    def _fuse(self, inputs: NetworkInput) -> tuple[Tensor, ...]:
        rgb_half, rgb_quarter = self.rgb_stem(inputs.rgb - 0.5)
        cue_half, cue_quarter = self.polarization_stem(inputs.polarization)
        gate = self.gate(rgb_quarter, cue_quarter)
        gate = gate * inputs.has_polarization.to(gate.dtype)[:, None, None, None]
        half = torch.lerp(rgb_half, cue_half, _doubled(gate).to(rgb_half.dtype))
        return half, torch.lerp(rgb_quarter, cue_quarter, gate), gate * cue_quarter, gate
