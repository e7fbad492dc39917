"""One exposure as it arrived, with whatever is known about its geometry."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdpr_ros.core.camera import Camera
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
            f"and the whole at most {MAX_PIXELS // 10**6} megapixels"
        )


@dataclass(frozen=True, eq=False)
class Correction:
    """A pixel's light is `(value - dark) * gain`."""

    dark: np.ndarray  # float32, of the mosaic's size or a single number
    gain: np.ndarray


@dataclass(frozen=True)
class Mosaic:
    """The linear raw image of a polarization sensor."""

    pixels: np.ndarray  # (H, W) uint8 or uint16
    bayer: str = ""  # "rggb", "bggr", "grbg" or "gbrg" where the source declares colour
    offset: tuple[int, int] = (0, 0)  # (x, y) of the first pixel on the sensor
    angles_deg: tuple[int, ...] = SONY_ANGLES_DEG  # the polarizers of the sensor's first cell, row by row
    bits: int = 0  # in use, from the low end; 0 goes by the pixels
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
    """Four linear colour images that something else has already interpolated, as in some data sets."""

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
    """A picture that was already processed, as data sets publish them."""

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
    """A depth camera's image. Without `camera`, it is already in the polarization camera's view."""

    depth_m: np.ndarray  # (h, w) float32; 0 or NaN where there is no reading
    camera: Camera | None = None
    pose: np.ndarray | None = None  # (4, 4), takes its points into the polarization camera's optical frame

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
    warnings: tuple[str, ...] = ()  # for example, why a depth image or a calibration had to be left out

    def __post_init__(self) -> None:
        if self.camera:
            self.camera.check_fits(self.picture.size)
