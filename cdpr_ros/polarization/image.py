"""The input of the models: a display-ready RGB image and a linear Stokes image."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.resampling import Size, resize, resize_nearest
from cdpr_ros.frame import AngleImages, Correction, Developed, Mosaic, Picture
from cdpr_ros.polarization.display import display_ready, to_linear
from cdpr_ros.polarization.inspection import PixelLevels, check_polarizers, has_bayer_filter
from cdpr_ros.polarization.mosaic import Pattern, demosaic, demosaic_by_colour
from cdpr_ros.polarization.stokes import stokes_from_angles, stokes_from_intensities

MONO_SENSOR, COLOUR_SENSOR = "imx250mzr", "imx250myr"
DARK, WELL_EXPOSED, SATURATED = 0, 128, 255


@dataclass(frozen=True)
class PolarImage:
    rgb: Tensor  # (3, H, W), display-ready, 0 to 1
    stokes: Tensor | None  # (3, H, W), linear, S0 = 1 at full scale; None without polarization
    peak: Tensor | None = None  # (1, H, W), the brightest angle of the brightest colour; None unless raw
    sensor: str = ""  # the sensor type that a mosaic was decoded as
    levels: PixelLevels | None = None
    transmission: Tensor | None = None  # as `rgb`, without a pane's reflection; None unless requested

    @property
    def size(self) -> Size:
        return self.rgb.shape[1], self.rgb.shape[2]

    def resampled(self, resample: Callable[[Tensor], Tensor]) -> PolarImage:
        changed: dict[str, Any] = {
            name: resample(maps) for name, maps in vars(self).items() if isinstance(maps, Tensor)
        }
        return replace(self, **changed)

    def resized(self, size: Size) -> PolarImage:
        return self.resampled(lambda maps: resize(maps, size))

    def exposure(self) -> Tensor | None:
        """(H, W) uint8: DARK where polarization is only noise, SATURATED where clipping corrupts it."""
        if self.peak is None or self.levels is None:
            return None
        mask = torch.full_like(self.peak[0], WELL_EXPOSED, dtype=torch.uint8)
        mask.masked_fill_(self.peak[0] < self.levels.darkest, DARK)
        return mask.masked_fill_(self.peak[0] > self.levels.saturated, SATURATED)


def decode(
    picture: Picture, min_size: Size, sensor: str, device: torch.device, white_balance: bool = True
) -> PolarImage:
    """Decode the picture at the cheapest size that is at least the requested one, or else at its full size."""
    if isinstance(picture, Developed):
        return _from_developed(picture, device)
    raw, levels = _raw_tensor(picture, device)
    if isinstance(picture, AngleImages):
        return PolarImage(*_from_angles(raw / levels.full_scale, white_balance), levels=levels)
    sensor, pattern = _identify_sensor(picture, sensor)
    return PolarImage(*_develop_graphed(raw, pattern, levels.full_scale, min_size, white_balance), sensor, levels)


def decode_by_colour(picture: Picture, min_size: Size, sensor: str, device: torch.device) -> Tensor | None:
    """Linear (3 Stokes, 3 colours, H, W) at the size that `decode` gives; None without polarization."""
    if isinstance(picture, Developed):
        image = _from_developed(picture, device)
        if image.stokes is None:
            return None
        return (image.stokes / image.stokes[0].clamp(min=1e-6))[:, None] * to_linear(image.rgb)
    raw, levels = _raw_tensor(picture, device)
    if isinstance(picture, AngleImages):
        return stokes_from_intensities(raw.permute(0, 3, 1, 2) / levels.full_scale)
    return demosaic_by_colour(
        raw, _identify_sensor(picture, sensor)[1], _downsampling_step(raw, min_size), levels.full_scale
    )


def develop(
    raw: Tensor, pattern: Pattern, full_scale: int, min_size: Size, white_balance: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The three maps of a `PolarImage`, from a mosaic (H, W)."""
    return _from_light(*demosaic(raw, pattern, _downsampling_step(raw, min_size), full_scale), white_balance)


_develop_graphed = cuda_graphed(develop)


def _downsampling_step(raw: Tensor, min_size: Size) -> int:
    sides = list(zip(raw.shape, min_size, strict=True))
    return next((n for n in (4, 2) if all(side % n == 0 and side // n >= least for side, least in sides)), 1)


def _raw_tensor(picture: Mosaic | AngleImages, device: torch.device) -> tuple[Tensor, PixelLevels]:
    levels = PixelLevels.of(picture.pixels, picture.bits)
    raw = torch.from_numpy(np.require(picture.pixels, requirements=["C", "W"])).to(device)
    if picture.correction:
        raw = _apply_correction(raw, *_on_device(picture.correction, device), levels)
    return raw, levels


def _identify_sensor(picture: Mosaic, sensor: str) -> tuple[str, Pattern]:
    check_polarizers(picture.pixels, picture.angles_deg)
    if sensor == "auto":
        sensor = COLOUR_SENSOR if picture.bayer or has_bayer_filter(picture.pixels) else MONO_SENSOR
    bayer = (picture.bayer or "rggb") if sensor == COLOUR_SENSOR else ""
    return sensor, Pattern(bayer, (picture.offset[0] % 4, picture.offset[1] % 4), picture.angles_deg)


def _from_angles(angles: Tensor, white_balance: bool) -> tuple[Tensor, Tensor, Tensor]:
    return _from_light(angles.mean(0).permute(2, 0, 1), stokes_from_intensities(angles.mean(-1)), white_balance)


def _from_light(light: Tensor, stokes: Tensor, white_balance: bool) -> tuple[Tensor, Tensor, Tensor]:
    peak = light.amax(0, keepdim=True) + stokes[1:].abs().amax(0)
    return display_ready(light, white_balance), stokes, peak


def _apply_correction(raw: Tensor, dark: Tensor, gain: Tensor, levels: PixelLevels) -> Tensor:
    """Saturated pixels are not corrected, so that they are still detected as saturated."""
    raw = raw.float()
    return (raw - dark).mul_(gain).where(raw < levels.saturated * levels.full_scale, raw)


@lru_cache(maxsize=2)
def _on_device(correction: Correction, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(correction.dark, device=device), torch.tensor(correction.gain, device=device)


def _from_developed(picture: Developed, device: torch.device) -> PolarImage:
    def tensor(values: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values, np.float32), device=device)

    rgb = tensor(picture.rgb).permute(2, 0, 1)
    if picture.aolp_rad is None or picture.dolp is None:
        return PolarImage(rgb, None)
    size = picture.aolp_rad.shape
    aolp_rad, dolp = tensor(picture.aolp_rad), tensor(picture.dolp)
    stokes = stokes_from_angles(resize(to_linear(rgb).mean(0), size), aolp_rad, resize_nearest(dolp, size))
    return PolarImage(rgb, resize(stokes, picture.size))
