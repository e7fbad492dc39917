"""sensor_msgs to frames. Works on the classes of rclpy and of rosbags alike, and needs neither.

cv_bridge is of no use here: it knows no polarized encoding.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.camera import Camera
from cdpr_ros.errors import InputError
from cdpr_ros.frame import Mosaic, check_size
from cdpr_ros.io.calibration import camera_from_fields

# Name to (bits, Bayer order). Some drivers call a colour mosaic mono, so an empty order settles nothing.
_RAW_ENCODINGS = {
    name.format(bits): (bits, bayer)
    for bits in (8, 16)
    for name, bayer in {
        "mono{}": "",
        "{}UC1": "",
        "Polarized{}": "",
        "PolarizeMono{}": "",
        "BayerRGPolarized{}": "rggb",
        **{f"bayer_{order}{{}}": order for order in ("rggb", "bggr", "grbg", "gbrg")},
    }.items()
}
_DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def mosaic_from_image(image: Any, info: Any | None = None) -> Mosaic:
    """`info` is the CameraInfo, whose region of interest decides which polarizer the first pixel has."""
    if image.encoding not in _RAW_ENCODINGS:
        raise InputError(
            f"encoding '{image.encoding}' is not a raw mosaic; set the driver's pixel format to "
            "mono8, mono16, bayer_rggb8 or bayer_rggb16"
        )
    bits, bayer = _RAW_ENCODINGS[image.encoding]
    offset = (int(info.roi.x_offset), int(info.roi.y_offset)) if info else (0, 0)
    return Mosaic(_pixels(image, f"u{bits // 8}"), bayer, offset)


def depth_m_from_image(image: Any) -> np.ndarray:
    if image.encoding not in _DEPTH_ENCODINGS:
        raise InputError(f"encoding '{image.encoding}' is not depth; use 16UC1 in millimetres or 32FC1 in metres")
    kind, metres_per_unit = _DEPTH_ENCODINGS[image.encoding]
    return _pixels(image, kind).astype(np.float32) * metres_per_unit


def camera_from_info(info: Any, of_depth: bool = False) -> Camera:
    """The camera of the images that are sent, after the region of interest and binning."""
    k, d, p = (list(values) for values in (info.k, info.d, info.p))
    if of_depth and p[0] > 0 and not np.allclose([p[0], p[2], p[5], p[6]], [k[0], k[2], k[4], k[5]]):
        k = [0.0] * 9  # stereo depth is rectified: P describes it, while K and D are of the raw image
    camera = camera_from_fields(info.width, info.height, k, p, info.distortion_model, d)
    roi = info.roi
    if roi.width and roi.height:
        camera = camera.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
    return camera.resized(camera.height // (info.binning_y or 1), camera.width // (info.binning_x or 1))


def _pixels(image: Any, kind: str) -> np.ndarray:
    check_size(image.height, image.width)
    stored = np.dtype((">" if image.is_bigendian else "<") + kind)
    if image.step < image.width * stored.itemsize:
        raise InputError(f"step is {image.step} bytes, too few for a row of {image.width} {image.encoding} pixels")
    if len(image.data) != image.step * image.height:
        raise InputError(f"data has {len(image.data)} bytes, but step times height is {image.step * image.height}")
    rows = np.ndarray((image.height, image.width), stored, image.data, strides=(image.step, stored.itemsize))
    return rows.astype(kind, copy=False)
