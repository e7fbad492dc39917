"""Rewrites of the diffusion networks that give the same result for less work."""

from __future__ import annotations

from typing import Any

import torch
from diffusers.models.attention import BasicTransformerBlock
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn

# Nearest-neighbour 2x upsampling followed by a 3-tap filter equals one 4-tap transposed convolution.
_DOUBLED_TAPS = torch.tensor([[0.0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]])


class _TwoTokenAttention(nn.Module):
    """Attention to two fixed tokens is, for each head, a sigmoid that picks between two fixed outputs."""

    def __init__(self, attention: Any, prompt: Tensor) -> None:
        super().__init__()
        query, output, heads = attention.to_q, attention.to_out[0], attention.heads
        keys, values = (prompt @ layer.weight.float().T for layer in (attention.to_k, attention.to_v))
        padded = -(-heads // 8) * 8  # matrix units are fastest with multiples of 8
        membership = torch.eye(padded, heads).repeat_interleave(keys.shape[1] // heads, dim=1)
        self.choose = nn.Parameter(attention.scale * membership * (keys[0] - keys[1]) @ query.weight.float())
        self.first = nn.Parameter(output.weight.float() @ (membership * (values[0] - values[1])).T)
        self.second = nn.Parameter(output.weight.float() @ values[1] + output.bias.float())

    def forward(self, tokens: Tensor, **_: Any) -> Tensor:
        return nn.functional.linear((tokens @ self.choose.T).sigmoid(), self.first, self.second)


@torch.no_grad()
def fold_prompt(unet: nn.Module, prompt: Tensor) -> None:
    """Fold the constant `prompt` (1, 2, C) into the cross-attention layers."""
    for block in list(unet.modules()):
        if isinstance(block, BasicTransformerBlock):
            block.attn2 = _TwoTokenAttention(block.attn2, prompt[0])


@torch.no_grad()
def fold_upsampling(decoder: nn.Module) -> None:
    for layer in list(decoder.modules()):
        if isinstance(layer, Upsample2D):
            convolution, layer.use_conv_transpose = layer.conv, True
            layer.conv = nn.ConvTranspose2d(layer.channels, layer.out_channels, 4, stride=2, padding=1)
            layer.conv.weight.copy_(_DOUBLED_TAPS @ convolution.weight.transpose(0, 1) @ _DOUBLED_TAPS.T)
            layer.conv.bias = convolution.bias


def activate_in_place(vae: nn.Module) -> None:
    """Not for the U-Net, whose blocks also activate the time embedding that they share."""
    for block in vae.modules():
        if isinstance(block, ResnetBlock2D):
            block.nonlinearity = nn.SiLU(inplace=True)


def last_layer(decoder: nn.Module) -> nn.Module:
    [last] = [layer for layer in decoder.modules() if isinstance(layer, nn.Conv2d) and layer.out_channels == 3]
    return last


def average_channels(layer: nn.Module) -> None:
    """Make `layer` return the mean of its output channels, which for the decoder is the depth."""
    for weight in layer.parameters():
        weight.data = weight.detach().mean(0, keepdim=True)


class _ChannelsLastGroupNorm(nn.GroupNorm):
    """torch's CUDA kernel transposes the image twice, and gives each group a single block of threads."""

    def forward(self, maps: Tensor) -> Tensor:
        pixels = tuple(range(2, maps.ndim))
        sums = (
            maps.sum(pixels, dtype=torch.float32),
            torch.linalg.vector_norm(maps, 2, pixels, dtype=torch.float32) ** 2,
        )
        mean, square = torch.stack(sums).unflatten(2, (self.num_groups, -1)).mean(3, keepdim=True) / maps[0, 0].numel()
        scale = self.weight.view(self.num_groups, -1) * ((square - mean**2).clamp(min=0) + self.eps).rsqrt()
        shift = self.bias.view(self.num_groups, -1) - mean * scale
        shift, scale = torch.stack([shift, scale]).to(maps.dtype).view(2, *maps.shape[:2], *[1] * len(pixels))
        return torch.addcmul(shift, maps, scale)


def speed_up_group_norms(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.GroupNorm):
            layer.__class__ = _ChannelsLastGroupNorm
