"""Image files, with channels in RGB order."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cdpr_ros.errors import InputError
from cdpr_ros.frame import MAX_PIXELS, check_size


def read_image(path: Path, lossless: bool = False) -> np.ndarray:
    """(H, W) for grey, also where an editor saved it as three equal channels, otherwise (H, W, 3)."""
    try:
        with Image.open(path) as header:  # reads no pixels, so an oversized file is refused at once
            check_size(header.height, header.width)
            if lossless and header.format == "JPEG":
                raise InputError(f"{path} is a JPEG, which destroys the mosaic; save raw frames as PNG or TIFF")
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is larger than {MAX_PIXELS // 10**6} megapixels") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or 'it is not a PNG or TIFF image'}") from error
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise InputError(f"{path} is damaged or cut short")
    if image.ndim == 2:
        return image
    return image[..., 0] if (image[..., 1:3] == image[..., :1]).all() else image[..., 2::-1]


def write_rgb(path: Path, rgb: np.ndarray) -> None:
    Image.fromarray(rgb).save(path, compress_level=1)


def depth_as_uint16(depth_m: np.ndarray, units_per_metre: int) -> np.ndarray:
    """What is unknown or does not fit becomes 0."""
    units = (depth_m * units_per_metre).round()
    return np.where((units > 0) & (units <= 65535), units, 0).astype(np.uint16)
