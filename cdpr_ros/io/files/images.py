"""Image files, with channels in RGB order."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import MAX_PIXELS, check_size

_LOSSLESS = ("PNG", "TIFF", "BMP", "PPM")
_NO_PNG_FILTER = (19, 8)  # IMWRITE_PNG_FILTER and its value NONE, which older OpenCVs lack and ignore


def read_image(path: Path, lossless: bool = False) -> np.ndarray:
    """Returns (H, W) for a grey image, even one saved as three equal channels, and otherwise (H, W, 3 or 4)."""
    try:
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        with path.open("rb") as file:
            return decode_image(file, str(path), lossless)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def decode_image(file: BinaryIO, name: str, lossless: bool) -> np.ndarray:
    try:
        header = Image.open(file)  # reads no pixels, so an oversized image is refused at once
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is larger than {MAX_PIXELS // 10**6} megapixels") from error
    except OSError as error:
        raise InputError(f"cannot read {name}: it is not a PNG, TIFF, BMP or PGM image") from error
    check_size(header.height, header.width)
    kind = "JPEG" if "jpeg" in str(header.info.get("compression")) else header.format  # TIFF can contain JPEG
    if lossless and kind not in _LOSSLESS:
        raise InputError(f"{name} is a {kind}, which destroys the mosaic; use PNG")
    if getattr(header, "n_frames", 1) > 1:
        raise InputError(f"{name} holds several images; save each as a file of its own")
    file.seek(0)
    image = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise InputError(f"{name} is damaged or cut short")
    if image.ndim == 2:
        return image
    if (kind, header.mode, image.itemsize) == ("TIFF", "RGBA", 1):  # OpenCV multiplies these by the fourth channel
        image = np.asarray(header)[..., [2, 1, 0, 3]]
    if image.shape[2] == 4 and image[..., 3].min() < np.max(image):  # channel 4 is data, not an opaque alpha
        return image[..., [2, 1, 0, 3]]
    return image[..., 0] if (image[..., 1:3] == image[..., :1]).all() else image[..., 2::-1]


def _read_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a plain NumPy array: {error}") from error
    if array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise InputError(f"{path} has shape {array.shape}; an image is (rows, columns) or (rows, columns, 4)")
    check_size(*array.shape[:2])
    return np.array(array[..., 0] if array.shape[2:] == (1,) else array, array.dtype.newbyteorder("="))


def write_png(path: Path, pixels: np.ndarray, compresses: bool = True) -> None:
    """Grey or RGB, in 8 or 16 bits."""
    in_opencv_order = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    options = [] if compresses else [cv2.IMWRITE_PNG_COMPRESSION, 0, *_NO_PNG_FILTER]
    path.write_bytes(cv2.imencode(".png", in_opencv_order, options)[1].tobytes())


def depth_as_uint16(depth_m: np.ndarray, units_per_metre: float) -> np.ndarray:
    """Unknown and out-of-range depths become 0."""
    units = (depth_m * units_per_metre).round()
    return np.where((units > 0) & (units <= 65535), units, 0).astype(np.uint16)
