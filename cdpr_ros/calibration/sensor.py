"""Dark and flat-field corrections, from frames with the lens capped and frames of even, unpolarized light."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Correction, Mosaic
from cdpr_ros.polarization.inspection import PixelLevels, has_bayer_filter
from cdpr_ros.polarization.mosaic import Pattern

_FLAT_LEVELS = (0.15, 0.9)
_MAX_DARK_LEVEL = 0.1
_MAX_FLAT_DOLP = 0.05
_GAINS = (0.25, 4.0)


def averaged(mosaics: Iterable[Mosaic]) -> tuple[np.ndarray, Mosaic]:
    """The mean of frames that are read one at a time, and the first of them."""
    mosaics = iter(mosaics)
    first = next(mosaics)
    total, count = first.pixels.astype(np.float64), 1
    for mosaic in mosaics:
        _check_same_format(first, mosaic)
        total, count = total + mosaic.pixels, count + 1
    return (total / count).astype(np.float32), first


def calibrate_sensor(darks: Iterable[Mosaic], flats: Iterable[Mosaic]) -> tuple[Correction, Mosaic]:
    """The correction, and an example of the frames that it applies to."""
    (dark, first_dark), (flat, example) = averaged(darks), averaged(flats)
    _check_same_format(first_dark, example)
    levels = PixelLevels.of(example.pixels, example.bits)
    if dark.mean() > _MAX_DARK_LEVEL * levels.full_scale:
        raise InputError(f"the dark frames are at {dark.mean() / levels.full_scale:.0%} of full scale; cap the lens")
    light = flat - dark
    low, high = light.mean() / levels.full_scale, np.quantile(flat, 0.999) / levels.full_scale
    if low < _FLAT_LEVELS[0] * levels.saturated or high > _FLAT_LEVELS[1] * levels.saturated:
        raise InputError(f"the flat frames average {low:.0%} of full scale and reach {high:.0%}; expose them to half")

    bayer = example.bayer or ("rggb" if has_bayer_filter(example.pixels) else "")
    angles_deg, colours = Pattern(bayer, example.offset, example.angles_deg).filters(
        *np.indices(light.shape, sparse=True)
    )
    dolp = 2 * abs((light * np.exp(2j * np.radians(angles_deg))).mean()) / light.mean()
    if dolp > _MAX_FLAT_DOLP:
        raise InputError(
            f"the flat frames' light is {dolp:.0%} polarized; use matte paper seen square-on, not a screen"
        )
    even = np.empty_like(light)
    for colour in set(bayer or "g"):  # each colour keeps its own level, which preserves the white balance
        even[colours == colour] = light[colours == colour].mean()
    return Correction(dark, (even / light.clip(1e-3)).clip(*_GAINS)), example


def _check_same_format(first: Mosaic, other: Mosaic) -> None:
    if (first.size, first.pixels.dtype) != (other.size, other.pixels.dtype):
        raise InputError("the frames differ in size or in pixel format; record all with the same settings")
