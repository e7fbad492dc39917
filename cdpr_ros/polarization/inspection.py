"""What a raw image's own pixels tell of the sensor and its settings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Mosaic, Picture

_PATCH = 16
_DARKEST_COUNTS = 3
_SATURATED = 0.98
_MAX_IMBALANCE = 0.12  # real sensors show 0.01 to 0.03
_LEAST_CONTRAST = 0.002  # between the angles; real scenes have several times that


@dataclass(frozen=True)
class PixelLevels:
    full_scale: int
    darkest: float  # share of full scale below which there is only noise
    saturated: float
    exceeds_12_bits: bool = False  # proof of 16-bit data, which a dark frame cannot give

    @classmethod
    def of(cls, pixels: np.ndarray, bits: int) -> PixelLevels:
        """10 or 12 bits come at either end of 16, and few encodings say which."""
        if pixels.dtype == np.uint8:
            return cls(255, _DARKEST_COUNTS / 255, _SATURATED)
        sample = pixels[..., ::7, :] if pixels.ndim == 2 else pixels[:, ::7]
        used, brightest = int(np.bitwise_or.reduce(sample, axis=None)) | 64, int(sample.max())
        count = used & -used
        if bits and brightest >= 2**bits:
            raise InputError(f"it has pixels of {brightest}, too high for {bits} bits; set bit_depth to 16")
        exceeds_12_bits = brightest >= 2**12
        full_scale = 2 ** (bits or (16 if exceeds_12_bits or count >= 16 else 12)) - 1
        ceiling = 1023 if brightest == 1023 else full_scale
        return cls(full_scale, _DARKEST_COUNTS * count / full_scale, _SATURATED * ceiling / full_scale, exceeds_12_bits)


def shows_colour_filter(pixels: np.ndarray) -> bool:
    """Whether the 2 x 2 cells of a mosaic differ in the regular way that a Bayer filter causes.

    A perfectly grey scene on a colour sensor reads as mono, which then decodes to the same picture.
    """
    brightness, *ripples = ripple(pixels, cell=2, most_patches=3500)
    if min(brightness.shape) < 2:
        return False
    # Noise and texture ripple too, but not in step from one patch to one further down and along.
    in_step = np.sum([each[1:, 1:] * each[:-1, :-1] for each in ripples], axis=0, dtype=float)
    by_chance = 4 * in_step.std() / in_step.size**0.5
    return bool(in_step.mean() > by_chance + 0.004**2 * np.square(brightness).mean())


def mosaic_faults(picture: Picture) -> list[str]:
    """Not a refusal, since a dark or wholly unpolarized scene looks the same."""
    if not isinstance(picture, Mosaic):
        return []
    brightness, *ripples = ripple(picture.pixels, cell=1, most_patches=1500)
    # Polarization alternates in step from patch to patch. Noise and texture do not.
    in_step = sum(float((each[:, 1:] * each[:, :-1]).sum()) for each in ripples)
    if in_step >= _LEAST_CONTRAST**2 * np.square(brightness).sum():
        return []
    return ["no trace of a polarizer mosaic: the image was debayered, binned or resized, or needs raw_form:=tiles"]


def check_polarizers(pixels: np.ndarray, angles_deg: tuple[int, ...]) -> None:
    """Two crossed polarizers always pass the whole light between them, so both pairs must add up alike."""
    brightness, *ripples = ripple(pixels, cell=1, most_patches=300)
    crossed = next(place for place in (1, 2, 3) if abs(angles_deg[place] - angles_deg[0]) == 90)
    imbalance = np.abs(ripples[{2: 0, 1: 1, 3: 2}[crossed]]).sum() / ((brightness + 1).sum() + 1e-9)
    if imbalance > _MAX_IMBALANCE:
        raise InputError(
            f"its pixels do not behave as polarizers at {' '.join(map(str, angles_deg))} degrees ({imbalance:.0%} off);"
            " check the angles setting, turn the camera's white balance and gamma off, and use its raw format"
        )


def ripple(pixels: np.ndarray, cell: int, most_patches: int) -> np.ndarray:
    """(4, rows, columns): in patches, the mean and its alternation from cell to cell across, down and diagonally."""
    rows, columns = (side // _PATCH for side in pixels.shape)
    bands = pixels[: rows * _PATCH, : columns * _PATCH].reshape(rows, _PATCH, columns * _PATCH)
    bands = bands[:: rows * columns // most_patches + 1].astype(np.float32)
    window = np.hanning(_PATCH // cell + 2)[1:-1]
    waves = np.stack([window, window * (-1) ** np.arange(len(window))]).repeat(cell, axis=1) / (cell * window.sum())
    patches = (waves.astype(np.float32) @ bands).reshape(len(bands), 2, columns, _PATCH) @ waves.T
    return patches.transpose(1, 3, 0, 2).reshape(4, len(bands), columns)
