"""Converts the raw layouts that `RawFormat` describes into a `Mosaic` or `AngleImages`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import ANGLES_DEG, RawFormat
from cdpr_ros.frame import SONY_ANGLES_DEG, AngleImages, Correction, Mosaic
from cdpr_ros.io.encodings import Encoding
from cdpr_ros.io.files.corrections import read_correction

_FLIPPED_AXES = {"none": (), "horizontal": (1,), "vertical": (0,), "both": (0, 1)}


def raw_picture(
    images: Sequence[np.ndarray], encoding: Encoding, form: RawFormat, offset: tuple[int, int] = (0, 0)
) -> Mosaic | AngleImages:
    """Build a picture from one image, or from four images in the order of ANGLES_DEG."""
    bayer = encoding.bayer if form.bayer_order == "auto" else form.bayer_order
    bits, axes = form.bit_depth or encoding.bits, _FLIPPED_AXES[form.mirror]
    if axes and form.bayer_order == "auto" and bayer not in ("", "rggb"):
        raise InputError(f"'{bayer}' may be the order before or after mirroring; set bayer_order to the sensor's")
    if form.roi_offset:
        offset = int(form.roi_offset[0]), int(form.roi_offset[1])
    if len(images) == 1 and form.raw_form != "tiles" and images[0].shape[2:] != (4,):
        pixels, angles_deg = np.flip(images[0], axes), tuple(map(int, form.angles or SONY_ANGLES_DEG))
    else:
        planes = {angle: np.flip(plane, axes) for angle, plane in _split_angles(images, form).items()}
        if planes[0].ndim == 3:
            pixels = np.stack([planes[angle][..., :3] for angle in ANGLES_DEG])
            return AngleImages(pixels, bits, _correction(form, pixels))
        # Single-channel planes are a split mosaic: they are still offset from each other by half a cell.
        pixels, angles_deg = _interleave(planes), SONY_ANGLES_DEG
        offset = offset[0] // 2 * 2, offset[1] // 2 * 2
    return Mosaic(pixels, bayer, offset, angles_deg, bits, _correction(form, pixels))


def camera_for_picture(
    picture: Mosaic | AngleImages, calibrated: Camera, form: RawFormat, sent_size: tuple[int, ...]
) -> Camera:
    """The intrinsics of `picture`. `calibrated` may be for the images as sent, or for the reassembled mosaic."""
    if calibrated.size == sent_size and form.raw_form != "tiles":
        calibrated = calibrated.resized(*picture.size)
    calibrated.check_fits(picture.size)
    return mirrored(calibrated, form)


def mirrored(camera: Camera, form: RawFormat) -> Camera:
    """Apply the `mirror` setting to the intrinsics. Applying it twice gives the original intrinsics."""
    return camera.flipped(1 in _FLIPPED_AXES[form.mirror], 0 in _FLIPPED_AXES[form.mirror])


def _split_angles(images: Sequence[np.ndarray], form: RawFormat) -> dict[float, np.ndarray]:
    if len(images) == 4:
        if len({(image.shape, image.dtype) for image in images}) > 1:
            raise InputError("the four angle images differ in size or in pixel format")
        return dict(zip(ANGLES_DEG, images, strict=True))
    [image] = images
    if form.raw_form != "tiles":
        planes = list(image.transpose(2, 0, 1))
    elif image.shape[0] % 2 or image.shape[1] % 2:
        raise InputError(f"a {image.shape[1]} x {image.shape[0]} image does not divide into four equal tiles")
    else:
        planes = [tile for half in np.vsplit(image, 2) for tile in np.hsplit(half, 2)]
    return dict(zip(form.angles or ANGLES_DEG, planes, strict=True))


def _interleave(planes: dict[float, np.ndarray]) -> np.ndarray:
    height, width = planes[0].shape
    pixels = np.empty((2 * height, 2 * width), planes[0].dtype)
    for index, angle in enumerate(SONY_ANGLES_DEG):
        pixels[index // 2 :: 2, index % 2 :: 2] = planes[angle]
    return pixels


def _correction(form: RawFormat, pixels: np.ndarray) -> Correction | None:
    if form.sensor_calibration:
        return read_correction(Path(form.sensor_calibration).expanduser(), pixels.shape, pixels.dtype.name)
    return _black_level(form.black_level) if form.black_level else None


@lru_cache(maxsize=1)
def _black_level(level: float) -> Correction:
    return Correction(np.array(level, np.float32), np.array(1, np.float32))
