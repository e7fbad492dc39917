"""Converts between linear intensity and the gamma-encoded RGB that the networks were trained on."""

from __future__ import annotations

from torch import Tensor

GAMMA = 2.2
_MID_GREY = 0.22
_MAX_GAIN = 256.0  # enough for 10-bit data in the low bits of 16
_MAX_COLOUR_GAIN = 2.2


def display_ready(light: Tensor, white_balance: bool) -> Tensor:
    """RGB (3, H, W) from linear intensity (1 or 3, H, W), by white balance, auto exposure and gamma."""
    if len(light) == 3 and white_balance:
        light = balance_white(light)
    return to_display(normalise_exposure(light)).expand(3, -1, -1)


def to_display(light: Tensor) -> Tensor:
    return light.clamp(1e-30, 1).log_().div_(GAMMA).exp_()


def to_linear(rgb: Tensor) -> Tensor:
    return rgb**GAMMA


def normalise_exposure(light: Tensor) -> Tensor:
    """Scale (..., C, H, W) intensity to mid grey, unless that would saturate a small object on a dark background."""
    sample = _subsample(light)
    level = (sample.mean((-2, -1)) / _MID_GREY).maximum(sample.amax(-2).quantile(0.98, dim=-1))
    return light / level.clamp(min=1 / _MAX_GAIN)[..., None, None, None]


def balance_white(light: Tensor) -> Tensor:
    """Remove a raw sensor's green cast from (..., 3, H, W) intensity. Bright pixels get the most weight."""
    white = _subsample(light).norm(p=6, dim=-1).clamp(min=1e-9)
    return light * (white[..., 1:2] / white).clamp(1, _MAX_COLOUR_GAIN)[..., None, None]


def _subsample(light: Tensor) -> Tensor:
    stride = max(1, max(light.shape[-2:]) // 96)
    return light[..., ::stride, ::stride].flatten(-2)
