"""Judges, region by region, whether glass could be seen in an image at all.

Over a dark, burnt-out or blurred region a model sees an empty table, and is sure of it. The limits here are
relative to the image's own noise and detail, so they hold for any camera, exposure and bit depth.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.resampling import Size, shrunk, with_longer_side
from cdpr_ros.frame import AngleImages, Developed, Picture
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.inspection import PixelLevels

WORKING_SIDE = 320  # about what a model sees, so finer blur does no harm
_CELL = 10  # working pixels
_COARSE_STEP = 5
_NEIGHBOURHOOD = 7  # cells; about the size of an object
_LEAST_SNR = 6  # of one raw pixel
_DIM = 0.06  # of full scale. A frame this dark with no detail anywhere shows only the sensor's black level
_DETAIL, _REGION_DETAIL = 0.08, 0.025  # contrast; soft shadows on an empty table have less
# Fine over coarse gradient energy. Sharp frames have 0.26 or more, and a blur of 3 working pixels leaves about 0.1.
_SHARP_FRAME, _SHARP_REGION = 0.15, 0.075
_LEAST_DETAIL_SHARE = 0.01
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class ImageQuality:
    unusable: Tensor  # (h, w), a coarse map from 0 to 1 where glass could not be seen
    problem: str = ""  # why the frame as a whole is unfit; empty if it is fit


def judge_image(picture: Picture, image: PolarImage) -> ImageQuality:
    """`image` is `picture`, decoded at any size."""
    size = with_longer_side(image.size, WORKING_SIDE, _CELL)
    cells = size[0] // _CELL, size[1] // _CELL
    grey = shrunk(to_numpy(image.stokes[0] if image.stokes is not None and image.levels else image.rgb[1]), size)
    coarse_grey = shrunk(grey, (size[0] // _COARSE_STEP, size[1] // _COARSE_STEP))
    level, noise = shrunk(grey, cells), _pixel_noise(picture, image, cells)
    working_noise = noise / max(1, picture.size[1] / size[1])

    fine = _gradient_moments(grey, cells)
    fine[:2] -= np.square(working_noise)
    coarse = _gradient_moments(cv2.GaussianBlur(coarse_grey, (0, 0), 0.5), cells)
    detail = _gradient_moments(coarse_grey - cv2.GaussianBlur(coarse_grey, (0, 0), 2), cells)  # without slow shading
    brightness = level + 0.2 * level.mean()
    has_detail = np.sqrt(detail[0] + detail[1]) > _DETAIL * brightness + working_noise

    is_dark = (level < _LEAST_SNR * noise) & ~has_detail
    fine_energy, coarse_energy, detail_energy = (_weakest(map(_around, each)) for each in (fine, coarse, detail))
    is_blurred = fine_energy < _SHARP_REGION * coarse_energy
    is_blurred &= detail_energy > np.square(_REGION_DETAIL * _around(brightness))
    regions = cv2.dilate(cv2.morphologyEx((is_dark | is_blurred).view(np.uint8), cv2.MORPH_OPEN, _SQUARE), _SQUARE)
    unusable = cv2.resize(regions.astype(np.float32), coarse_grey.shape[::-1])
    if image.levels:
        unusable = np.maximum(unusable, _clipped_regions(grey, image.levels, unusable.shape))

    problem = ""
    if has_detail.mean() < _LEAST_DETAIL_SHARE:
        if level.mean() < _DIM or is_dark.mean() > 0.5:
            problem = "the image is dark and shows only noise; check the lens cap, the lights and the exposure"
        elif level.mean() > (image.levels.saturated if image.levels else 0.98):
            problem = "the image is saturated; shorten the exposure"
    elif _is_blurred(*(moments[:, has_detail].mean(1) for moments in (fine, coarse))):
        problem = (
            "the image is blurred; check the focus, clean the lens, and hold the camera still or shorten the exposure"
        )
    return ImageQuality(image.rgb.new_tensor(np.maximum(unusable, bool(problem))), problem)


def _is_blurred(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Parallel edges alone cannot tell: they look the same when they are smeared along their length."""
    return bool(_SHARP_FRAME * _weakest(coarse) > _weakest(fine) and _weakest(coarse) > 0.02 * coarse[:2].sum())


def _clipped_regions(grey: np.ndarray, levels: PixelLevels, size: Size) -> np.ndarray:
    """Black or saturated areas, but not small highlights."""
    is_clipped = (grey < levels.darkest) | (grey > levels.saturated)
    return np.square(np.square(cv2.GaussianBlur(shrunk(is_clipped.astype(np.float32), size), (3, 3), 0)))


def _weakest(moments: Iterable[np.ndarray]) -> np.ndarray:
    """The gradient energy along the direction that has least. Motion blur empties one direction, and defocus all."""
    across, down, mixed = moments
    return (across + down) / 2 - np.hypot((across - down) / 2, mixed)


def _around(cells: np.ndarray) -> np.ndarray:
    return cv2.blur(cells, (_NEIGHBOURHOOD, _NEIGHBOURHOOD))


def _gradient_moments(grey: np.ndarray, cells: Size) -> np.ndarray:
    """The structure tensor (3, rows, columns) of each cell. White noise of variance 1 adds 1 to its diagonal."""
    across, down = (cv2.Sobel(grey, -1, dx, 1 - dx, scale=12**-0.5) for dx in (1, 0))
    return np.array([shrunk(product, cells) for product in (across * across, down * down, across * down)])


def _pixel_noise(picture: Picture, image: PolarImage, cells: Size) -> np.ndarray:
    """The standard deviation of one pixel in each cell, where full scale is 1.

    In a 2 x 2 block the two diagonals have the same sum, whatever the light and its polarization. What remains of
    their difference, after that of a nearby block with the same colour is subtracted, is noise.
    """
    pixels = picture.rgb if isinstance(picture, Developed) else picture.pixels
    pixels = pixels[0] if isinstance(picture, AngleImages) else pixels
    pixels, full_scale = pixels[..., 1] if pixels.ndim == 3 else pixels, image.levels.full_scale if image.levels else 1
    rows, columns = (
        np.arange(3 * count) * (side - 6) // (3 * count - 1) // 2 * 2
        for side, count in zip(pixels.shape, cells, strict=True)
    )
    upper, lower = (
        pixels[rows + down].take(np.add.outer([0, 1, 4, 5], columns), 1).astype(np.float32) for down in (0, 1)
    )
    residual = np.abs(np.array([1, -1, -1, 1], np.float32) @ (upper - lower))
    return cv2.medianBlur(shrunk(residual, cells), 5) * (1.25 / 8**0.5 / full_scale)
