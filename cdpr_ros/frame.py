"""The input types: one exposure from the camera, with its intrinsics and any other known geometry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cdpr_ros.core.camera import Camera, as_numbers
from cdpr_ros.core.errors import InputError

__all__ = ["AngleImages", "Camera", "Correction", "DepthReading", "Developed", "Frame", "Mosaic", "Picture"]

MIN_SIDE = 8
MAX_SIDE = 8192
MAX_PIXELS = 32_000_000
SONY_ANGLES_DEG = (90, 45, 135, 0)


def check_size(height: int, width: int) -> None:
    if min(height, width) < MIN_SIDE or max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"the image is {width} x {height}; sides must be {MIN_SIDE} to {MAX_SIDE} pixels "
            f"and the total at most {MAX_PIXELS // 10**6} megapixels"
        )


@dataclass(frozen=True, eq=False)
class Correction:
    """Dark-frame and flat-field correction. The corrected pixel is `(value - dark) * gain`.

    Example:
        black_level = Correction(dark=np.array(64, np.float32), gain=np.array(1, np.float32))
        mosaic = Mosaic(raw_pixels, correction=black_level)
    """

    dark: np.ndarray  # float32, of the mosaic's size or a single number
    gain: np.ndarray


@dataclass(frozen=True)
class Mosaic:
    """The linear raw image of a polarization sensor, before demosaicing.

    Example:
        mosaic = Mosaic(raw_pixels, bayer="rggb", bits=12)  # a colour sensor, 12 bits in uint16 pixels
    """

    pixels: np.ndarray  # (H, W) uint8 or uint16
    bayer: str = ""  # "rggb", "bggr", "grbg" or "gbrg" where the source declares colour
    offset: tuple[int, int] = (0, 0)  # (x, y) of the first pixel on the sensor
    angles_deg: tuple[int, ...] = SONY_ANGLES_DEG  # polarizer angles of the sensor's first cell, row by row
    bits: int = 0  # bits used, counted from the least significant; 0 detects them from the pixel values
    correction: Correction | None = None

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2:
            raise InputError(
                f"a raw mosaic has one channel, but this image has shape {self.pixels.shape}; "
                "debayering destroys the polarization, so use the camera's raw format"
            )
        _check_raw(self.pixels, self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]


@dataclass(frozen=True)
class AngleImages:
    """Four linear colour images, one per polarizer angle, that are already demosaiced, as in some data sets.

    Example:
        picture = AngleImages(np.stack([rgb_0, rgb_45, rgb_90, rgb_135]))
    """

    pixels: np.ndarray  # (4, H, W, 3) uint8 or uint16, for 0, 45, 90 and 135 degrees
    bits: int = 0
    correction: Correction | None = None

    def __post_init__(self) -> None:
        _check_raw(self.pixels, self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[2]


def _check_raw(pixels: np.ndarray, size: tuple[int, int]) -> None:
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"a raw image has 8- or 16-bit unsigned pixels, not {pixels.dtype}")
    check_size(*size)


@dataclass(frozen=True)
class Developed:
    """An already processed RGB image with optional angle and degree of linear polarization, as in data sets.

    Example:
        picture = Developed(rgb8.astype(np.float32) / 255, aolp_rad, dolp)
    """

    rgb: np.ndarray  # (H, W, 3) float32, display-ready, 0 to 1
    aolp_rad: np.ndarray | None = None  # (h, w) float32
    dolp: np.ndarray | None = None  # (h, w) float32

    def __post_init__(self) -> None:
        if self.rgb.shape[2:] != (3,) or self.rgb.dtype.kind != "f" or self.rgb.max() > 1:
            raise InputError("a developed picture is (H, W, 3) floats from 0 to 1")
        check_size(*self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[0], self.rgb.shape[1]


Picture = Mosaic | AngleImages | Developed


@dataclass(frozen=True)
class DepthReading:
    """A depth camera's image. Without `camera`, it must already be registered to the polarization camera.

    Example:
        registered = DepthReading(depth_m)
        unregistered = DepthReading(depth_m, camera=depth_intrinsics, pose=extrinsics)
    """

    depth_m: np.ndarray  # (h, w) float32; 0 or NaN where there is no reading
    camera: Camera | None = None
    pose: np.ndarray | None = None  # (4, 4) extrinsics, from the depth camera's to the polarization camera's frame
    motion_error_m: float = 0.0  # how far the scene may have moved between this image and the frame

    def __post_init__(self) -> None:
        if self.camera:
            self.camera.check_fits(self.depth_m.shape)


@dataclass(frozen=True)
class Frame:
    """One exposure with its intrinsics and anchors: the input of `Estimator.estimate`.

    Example:
        camera = Camera(width=2448, height=2048, fx=2320.0, fy=2320.0, cx=1223.5, cy=1023.5)
        frame = Frame(Mosaic(raw_pixels), camera, depth=DepthReading(depth_m))
    """

    picture: Picture
    camera: Camera | None = None
    depth: DepthReading | None = None
    table_plane: tuple[float, ...] = ()  # a, b, c, d with ax + by + cz + d = 0, metres
    stamp_ns: int = 0  # the time of capture
    pose: np.ndarray | None = None  # (4, 4), the optical frame in a frame that is fixed to the scene
    failed_anchors: Mapping[str, str] = field(default_factory=dict)  # why, for example, a depth camera has no image
    warnings: tuple[str, ...] = ()  # for example, why a depth image or a calibration had to be left out

    def __post_init__(self) -> None:
        object.__setattr__(self, "table_plane", as_numbers(self.table_plane))
        if self.camera:
            self.camera.check_fits(self.picture.size)
