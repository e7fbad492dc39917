"""Linear light to the display-ready colour that the networks were trained on, and back."""

from __future__ import annotations

from torch import Tensor

_GAMMA = 2.2
_MID_GREY = 0.22
_MAX_GAIN = 256.0  # enough for 10-bit data in the low bits of 16
_MAX_COLOUR_GAIN = 2.2


def display_ready(light: Tensor, white_balance: bool) -> Tensor:
    """RGB (3, H, W) of a camera's light (1 or 3, H, W)."""
    if len(light) == 3 and white_balance:
        light = balance_white(light)
    return to_display(normalise_exposure(light)).expand(3, -1, -1)


def to_display(light: Tensor) -> Tensor:
    return light.clamp(1e-30, 1).log_().div_(_GAMMA).exp_()


def to_linear(rgb: Tensor) -> Tensor:
    return rgb**_GAMMA


def normalise_exposure(light: Tensor) -> Tensor:
    """Bring (..., C, H, W) light to mid grey, unless that would burn out a small subject on a dark ground."""
    sample = _sample(light)
    level = (sample.mean((-2, -1)) / _MID_GREY).maximum(sample.amax(-2).quantile(0.98, dim=-1))
    return light / level.clamp(min=1 / _MAX_GAIN)[..., None, None, None]


def balance_white(light: Tensor) -> Tensor:
    """Remove a raw sensor's green cast from (..., 3, H, W) light, judging mostly by the bright pixels."""
    white = _sample(light).norm(p=6, dim=-1).clamp(min=1e-9)
    return light * (white[..., 1:2] / white).clamp(1, _MAX_COLOUR_GAIN)[..., None, None]


def _sample(light: Tensor) -> Tensor:
    stride = max(1, max(light.shape[-2:]) // 96)
    return light[..., ::stride, ::stride].flatten(-2)
