"""Detects the sensor type, the bit depth and wrong camera settings from the pixels of a raw image."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Mosaic, Picture

_PATCH = 16
_DARKEST_COUNTS = 3
_SATURATED = 0.98
_MAX_IMBALANCE = 0.12  # real sensors show 0.01 to 0.03
_MIN_CONTRAST = 0.002  # between the angles; real scenes have several times that


@dataclass(frozen=True)
class PixelLevels:
    full_scale: int
    darkest: float  # fraction of full scale below which there is only noise
    saturated: float
    exceeds_12_bits: bool = False  # true proves 16-bit data; false may just be a dark frame

    @classmethod
    def of(cls, pixels: np.ndarray, bits: int) -> PixelLevels:
        """Detect the levels. 10- and 12-bit data can be at either end of 16 bits, and few encodings say which."""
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


def has_bayer_filter(pixels: np.ndarray) -> bool:
    """Whether the 2 x 2 cells of a mosaic differ in the regular way that a Bayer filter causes.

    A perfectly grey scene on a colour sensor reads as mono, which then decodes to the same picture.
    """
    brightness, *responses = checker_response(pixels, cell=2, max_patches=3500)
    if min(brightness.shape) < 2:
        return False
    # Noise and texture also give a response, but it is not correlated between diagonally neighbouring patches.
    correlation = np.sum([each[1:, 1:] * each[:-1, :-1] for each in responses], axis=0, dtype=float)
    noise_threshold = 4 * correlation.std() / correlation.size**0.5
    return bool(correlation.mean() > noise_threshold + 0.004**2 * np.square(brightness).mean())


def mosaic_warnings(picture: Picture) -> list[str]:
    """Warns if there is no polarizer pattern. It is not an error: a dark or unpolarized scene looks the same."""
    if not isinstance(picture, Mosaic):
        return []
    brightness, *responses = checker_response(picture.pixels, cell=1, max_patches=1500)
    # The polarizer pattern is correlated between neighbouring patches. Noise and texture are not.
    correlation = sum(float((each[:, 1:] * each[:, :-1]).sum()) for each in responses)
    if correlation >= _MIN_CONTRAST**2 * np.square(brightness).sum():
        return []
    return ["no trace of a polarizer mosaic: the image was debayered, binned or resized, or needs raw_form:=tiles"]


def check_polarizers(pixels: np.ndarray, angles_deg: tuple[int, ...]) -> None:
    """Two crossed polarizers together pass all the light, so both crossed pairs must have the same sum."""
    brightness, *responses = checker_response(pixels, cell=1, max_patches=300)
    crossed = next(index for index in (1, 2, 3) if abs(angles_deg[index] - angles_deg[0]) == 90)
    imbalance = np.abs(responses[{2: 0, 1: 1, 3: 2}[crossed]]).sum() / ((brightness + 1).sum() + 1e-9)
    if imbalance > _MAX_IMBALANCE:
        raise InputError(
            f"its pixels do not behave as polarizers at {' '.join(map(str, angles_deg))} degrees ({imbalance:.0%} off);"
            " check the angles setting, turn the camera's white balance and gamma off, and use its raw format"
        )


def checker_response(pixels: np.ndarray, cell: int, max_patches: int) -> np.ndarray:
    """(4, rows, columns): each patch's mean, and its horizontal, vertical and diagonal cell-to-cell alternation."""
    rows, columns = (side // _PATCH for side in pixels.shape)
    bands = pixels[: rows * _PATCH, : columns * _PATCH].reshape(rows, _PATCH, columns * _PATCH)
    bands = bands[:: rows * columns // max_patches + 1].astype(np.float32)
    window = np.hanning(_PATCH // cell + 2)[1:-1]
    waves = np.stack([window, window * (-1) ** np.arange(len(window))]).repeat(cell, axis=1) / (cell * window.sum())
    patches = (waves.astype(np.float32) @ bands).reshape(len(bands), 2, columns, _PATCH) @ waves.T
    return patches.transpose(1, 3, 0, 2).reshape(4, len(bands), columns)
