"""Pixel formats under their ROS and GenICam names. cv_bridge is not used, because it has no polarized formats."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import check_size

_GENICAM_ORDERS = {"RG": "rggb", "BG": "bggr", "GR": "grbg", "GB": "gbrg"}
_GENICAM = re.compile(
    r"(?P<angles>PolarizedAngles_0d_45d_90d_135d_)?"
    r"(?:Mono|Polarized|PolarizeMono|Bayer(?P<order>RG|BG|GR|GB)(?:Polarized)?)"
    r"(?P<depth>8|10|12|16|10p|12p|12Packed)"
)
_PACKINGS = {"10p": (4, 5), "12p": (2, 3), "12Packed": (2, 3)}  # (pixels, bytes) per packed group


@dataclass(frozen=True)
class Encoding:
    stored: str  # a NumPy dtype string, or a key of _PACKINGS
    channels: int = 1
    bayer: str = ""  # empty does not prove a mono sensor: some drivers label a colour mosaic as mono
    bits: int = 0  # bits used, if the format's name gives them
    is_bgr: bool = False

    def row_bytes(self, width: int) -> int:
        if self.stored not in _PACKINGS:
            return width * self.channels * np.dtype(self.stored).itemsize
        values, size = _PACKINGS[self.stored]
        if width * self.channels % values:
            raise InputError(f"a row of {self.stored} pixels needs a width that is a multiple of {values}, not {width}")
        return width * self.channels // values * size

    @property
    def is_packed(self) -> bool:
        return self.stored in _PACKINGS


_ROS = {
    name.format(bits): Encoding(f"u{bits // 8}", **details)  # type: ignore[arg-type]
    for bits in (8, 16)
    for name, details in {
        "mono{}": {},
        "{}UC1": {},
        "{}UC4": {"channels": 4},
        "rgb{}": {"channels": 3},
        "bgr{}": {"channels": 3, "is_bgr": True},
        **{f"bayer_{order}{{}}": {"bayer": order} for order in _GENICAM_ORDERS.values()},
    }.items()
}


def raw_encoding(name: str) -> Encoding:
    if name in _ROS:
        return _ROS[name]
    if not (match := _GENICAM.fullmatch(name)):
        raise InputError(
            f"encoding '{name}' is not a raw mosaic; set the driver's pixel format to mono8, mono16, bayer_rggb8 or "
            "bayer_rggb16, or name the format that it sends in the encoding setting"
        )
    depth = match["depth"]
    stored = depth if depth in _PACKINGS else "u1" if depth == "8" else "u2"
    bits = int(depth[:2]) if depth[:2] in ("10", "12") else 0
    return Encoding(stored, 4 if match["angles"] else 1, _GENICAM_ORDERS.get(match["order"], ""), bits)


def pixels_from_image(image: Any, encoding: Encoding) -> np.ndarray:
    """The pixels of an Image message, as (H, W) or (H, W, channels)."""
    check_size(image.height, image.width)
    row_bytes = encoding.row_bytes(image.width)
    if image.step < row_bytes:
        raise InputError(f"step is {image.step} bytes, too few for a row of {image.width} pixels ({row_bytes} bytes)")
    if len(image.data) != image.step * image.height:
        raise InputError(f"data has {len(image.data)} bytes, but step times height is {image.step * image.height}")
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)[:, :row_bytes]
    return from_bytes(rows, encoding, bool(image.is_bigendian))


def from_bytes(rows: np.ndarray, encoding: Encoding, is_bigendian: bool = False) -> np.ndarray:
    if encoding.is_packed:
        values = _unpack(rows, encoding.stored)
    else:
        values = rows.view((">" if is_bigendian else "<") + encoding.stored).astype(encoding.stored, copy=False)
    if encoding.channels == 1:
        return values
    if values.shape[1] % encoding.channels:
        raise InputError(f"its rows do not divide into {encoding.channels} channels")
    return values.reshape(len(rows), -1, encoding.channels)[..., :: -1 if encoding.is_bgr else 1]


def _unpack(rows: np.ndarray, packing: str) -> np.ndarray:
    count, size = _PACKINGS[packing]
    if rows.shape[1] % size:
        raise InputError(f"a row of {packing} pixels has a multiple of {size} bytes, not {rows.shape[1]}")
    part = [rows[:, place::size].astype(np.uint16) for place in range(size)]
    if packing == "12Packed":
        values = [part[0] << 4 | part[1] & 15, part[2] << 4 | part[1] >> 4]
    else:  # a continuous bit stream, least significant bit first
        bits = 8 * size // count
        values = [(part[i] | part[i + 1] << 8) >> i * (bits - 8) & (1 << bits) - 1 for i in range(count)]
    return np.stack(values, -1).reshape(len(rows), -1)
