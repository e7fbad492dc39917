"""Reads sensor_msgs. Works on the classes of rclpy and of rosbags alike, and needs neither."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.encodings import Encoding, pixels_from_image, raw_encoding
from cdpr_ros.io.files.intrinsics import camera_from_fields
from cdpr_ros.io.messages.transports import as_plain_image, decompress, encoding_name

# By lower-case name. Drivers give the grey ones to depth and to infrared images alike.
DEPTH_ENCODINGS = {"16uc1": "u2", "z16": "u2", "coord3d_c16": "u2", "32fc1": "f4", "64fc1": "f8"}
GREY_ENCODINGS = {"mono16": "u2", "y16": "u2", "16sc1": "i2"}


def stamp_ns(message: Any) -> int:
    return nanoseconds(message.header.stamp)


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def raw_from_image(image: Any, encoding_override: str = "") -> tuple[np.ndarray, Encoding]:
    """The pixels of an Image or CompressedImage."""
    image = as_plain_image(image)
    encoding = raw_encoding(encoding_override or encoding_name(image))
    if hasattr(image, "encoding"):
        if encoding_override and image.step >= 1.5 * encoding.row_bytes(image.width):
            raise InputError(f"its rows of {image.step} bytes are too long for {encoding_override}; correct encoding")
        return pixels_from_image(image, encoding), encoding
    return decompress(image), encoding


def depth_m_from_image(image: Any, unit_m: float = 0.001) -> np.ndarray:
    """Depth in metres from a depth Image or a DisparityImage. `unit_m` is one count of a 16-bit image."""
    if hasattr(image, "min_disparity"):
        return _depth_m_from_disparity(image)
    if hasattr(image := as_plain_image(image), "encoding"):
        if not (stored := (DEPTH_ENCODINGS | GREY_ENCODINGS).get(image.encoding.lower())):
            raise InputError(f"encoding '{image.encoding}' is not depth; use 16UC1 in millimetres or 32FC1 in metres")
        values = pixels_from_image(image, Encoding(stored))
    elif (values := decompress(image)).ndim != 2 or values.itemsize == 1:
        raise InputError(f"'{image.format}' has reduced the depth to 8 bits; use the compressedDepth topic")
    return values.astype(np.float32) * (1 if values.dtype.kind == "f" else unit_m)


def _depth_m_from_disparity(message: Any) -> np.ndarray:
    if message.image.encoding != "32FC1" or not abs(message.f * message.t) > 0:
        raise InputError("a DisparityImage needs 32FC1 pixels, a focal length f and a baseline t")
    disparity_px = pixels_from_image(message.image, Encoding("f4"))
    is_match = (disparity_px >= message.min_disparity) & (disparity_px > 0) & (disparity_px < np.inf)
    if not is_match.any() and min(message.t, message.max_disparity) < 0:  # ZED cameras count the other way
        is_match = (disparity_px < 0) & (disparity_px != message.min_disparity - 1)  # that value means no match
    return np.abs(message.f * message.t / np.where(is_match, disparity_px, np.nan)).astype(np.float32)


def camera_from_info(info: Any, of_depth: bool = False) -> Camera:
    """The intrinsics of the published images, after applying the region of interest and binning."""
    k, d, p = (list(values) for values in (info.k, info.d, info.p))
    camera = camera_from_fields(info.width, info.height, k, p, info.distortion_model, d, of_depth=of_depth)
    roi = info.roi
    if roi.width and roi.height:
        camera = camera.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
    return camera.resized(camera.height // (info.binning_y or 1), camera.width // (info.binning_x or 1))
