"""What the models see: display-ready colour beside linear Stokes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.frame import Developed, Mosaic
from cdpr_ros.polarization.display import balance_white, normalise_exposure, to_display, to_linear
from cdpr_ros.polarization.mosaic import Pattern, demosaic, shows_colour_filter
from cdpr_ros.polarization.stokes import stokes_from_angles
from cdpr_ros.resampling import Size, resize, resize_nearest

MONO_SENSOR, COLOUR_SENSOR = "imx250mzr", "imx250myr"
_DARKEST_COUNTS = 3
_SATURATED = 0.98


@dataclass(frozen=True)
class PolarImage:
    rgb: Tensor  # (3, H, W), display-ready, 0 to 1
    stokes: Tensor | None  # (3, H, W), linear, S0 = 1 at full scale; None without polarization
    sensor: str = ""  # how a mosaic was read
    usable_s0: tuple[float, float] = (0.0, math.inf)  # below is only noise, above is burnt out

    @property
    def size(self) -> Size:
        return self.rgb.shape[1], self.rgb.shape[2]

    def resampled(self, resample: Callable[[Tensor], Tensor]) -> PolarImage:
        return replace(self, rgb=resample(self.rgb), stokes=None if self.stokes is None else resample(self.stokes))

    def resized(self, size: Size) -> PolarImage:
        return self.resampled(lambda maps: resize(maps, size))

    def blind(self) -> Tensor:
        """(H, W), true where a raw frame is too dark or too bright to show anything."""
        if self.stokes is None:
            return torch.zeros_like(self.rgb[0], dtype=torch.bool)
        return (self.stokes[0] < self.usable_s0[0]) | (self.stokes[0] > self.usable_s0[1])


def decode(
    picture: Mosaic | Developed, least_size: Size, sensor: str, device: torch.device, white_balance: bool = True
) -> PolarImage:
    """The picture at the cheapest size that is not below `least_size`, or else at its own."""
    if isinstance(picture, Developed):
        return _from_developed(picture, device)
    raw = torch.from_numpy(np.require(picture.pixels, requirements=["C", "W"])).to(device).float()
    raw /= np.iinfo(picture.pixels.dtype).max
    if sensor == "auto":
        sensor = COLOUR_SENSOR if picture.bayer or shows_colour_filter(raw) else MONO_SENSOR
    pattern = Pattern((picture.bayer or "rggb") if sensor == COLOUR_SENSOR else "", picture.offset)

    sides = list(zip(picture.size, least_size, strict=True))
    step = next((n for n in (4, 2) if all(side % n == 0 and side // n >= least for side, least in sides)), 1)
    light, stokes = demosaic(raw, pattern, step)
    if pattern.bayer and white_balance:
        light = balance_white(light)
    return PolarImage(
        to_display(normalise_exposure(light)).expand(3, -1, -1), stokes, sensor, _usable_s0(picture.pixels)
    )


def _usable_s0(pixels: np.ndarray) -> tuple[float, float]:
    """10 or 12 bits come at either end of 16, and the encoding does not say which."""
    full_scale = ceiling = np.iinfo(pixels.dtype).max
    count = 1
    if pixels.dtype == np.uint16:
        sample = pixels[::7]
        bits = int(np.bitwise_or.reduce(sample, axis=None)) | 64
        count = bits & -bits
        ceiling = brightest if (brightest := int(sample.max())) in (1023, 4095) else full_scale
    return _DARKEST_COUNTS * count / full_scale, _SATURATED * ceiling / full_scale


def _from_developed(picture: Developed, device: torch.device) -> PolarImage:
    rgb = torch.tensor(picture.rgb, device=device).permute(2, 0, 1)
    if picture.aolp_rad is None or picture.dolp is None:
        return PolarImage(rgb, None)
    size = picture.aolp_rad.shape
    aolp_rad, dolp = torch.tensor(picture.aolp_rad, device=device), torch.tensor(picture.dolp, device=device)
    stokes = stokes_from_angles(resize(to_linear(rgb).mean(0), size), aolp_rad, resize_nearest(dolp, size))
    return PolarImage(rgb, resize(stokes, picture.size))
