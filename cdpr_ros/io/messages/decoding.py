"""Reads sensor_msgs. Works on the classes of rclpy and of rosbags alike, and needs neither."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.encodings import Encoding, pixels_from_image, raw_encoding
from cdpr_ros.io.files.images import decode_image
from cdpr_ros.io.files.intrinsics import camera_from_fields

DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}


def stamp_ns(message: Any) -> int:
    return nanoseconds(message.header.stamp)


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def encoding_name(image: Any) -> str:
    """The encoding of an Image, or the original encoding of a CompressedImage."""
    if hasattr(image, "encoding"):
        return str(image.encoding)
    original, separator, _ = image.format.partition(";")
    return str(original) if separator else "mono8"


def raw_from_image(image: Any, encoding_override: str = "") -> tuple[np.ndarray, Encoding]:
    """The pixels of an Image or CompressedImage."""
    encoding = raw_encoding(encoding_override or encoding_name(image))
    if hasattr(image, "encoding"):
        if encoding_override and image.step >= 1.5 * encoding.row_bytes(image.width):
            raise InputError(f"its rows of {image.step} bytes are too long for {encoding_override}; correct encoding")
        return pixels_from_image(image, encoding), encoding
    return decode_image(io.BytesIO(image.data), f"the image ('{image.format}')", lossless=True), encoding


def depth_m_from_image(image: Any, unit_m: float = 0.001) -> np.ndarray:
    """Depth in metres from a depth Image or a DisparityImage. `unit_m` is one count of a 16-bit image."""
    if hasattr(image, "min_disparity"):
        return _depth_m_from_disparity(image)
    if not hasattr(image, "encoding"):
        raise InputError("compressed depth cannot be read; use the driver's plain depth topic")
    if image.encoding not in DEPTH_ENCODINGS:
        raise InputError(f"encoding '{image.encoding}' is not depth; use 16UC1 in millimetres or 32FC1 in metres")
    stored = DEPTH_ENCODINGS[image.encoding]
    return pixels_from_image(image, Encoding(stored)).astype(np.float32) * (unit_m if stored == "u2" else 1)


def _depth_m_from_disparity(message: Any) -> np.ndarray:
    if message.image.encoding != "32FC1" or not abs(message.f * message.t) > 0:
        raise InputError("a DisparityImage needs 32FC1 pixels, a focal length f and a baseline t")
    disparity_px = pixels_from_image(message.image, Encoding("f4"))
    is_match = (disparity_px >= message.min_disparity) & (disparity_px > 0)
    return abs(message.f * message.t) / np.where(is_match, disparity_px, np.nan).astype(np.float32)


def camera_from_info(info: Any, of_depth: bool = False) -> Camera:
    """The intrinsics of the published images, after applying the region of interest and binning."""
    k, d, p = (list(values) for values in (info.k, info.d, info.p))
    if of_depth and p[0] > 0 and not np.allclose([p[0], p[2], p[5], p[6]], [k[0], k[2], k[4], k[5]]):
        k = [0.0] * 9  # stereo depth is rectified: P describes it, while K and D are of the raw image
    camera = camera_from_fields(info.width, info.height, k, p, info.distortion_model, d)
    roi = info.roi
    if roi.width and roi.height:
        camera = camera.cropped(roi.x_offset, roi.y_offset, roi.width, roi.height)
    return camera.resized(camera.height // (info.binning_y or 1), camera.width // (info.binning_x or 1))
