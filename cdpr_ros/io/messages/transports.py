"""Unpacks the lossless forms of image_transport: compressed as PNG or TIFF, compressedDepth and zstd."""

from __future__ import annotations

import io
import struct
import zlib
from types import SimpleNamespace
from typing import Any

import numpy as np
import zstandard

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import check_size
from cdpr_ros.io.files.images import decode_image

_ZSTD_HEADER = struct.Struct("<IIBII")  # height, width, byte order, step, length of the encoding's name
_DEPTH_HEADER = struct.Struct("<iff")  # format, and the two constants of inverse depth
_MAX_BYTES_A_PIXEL = 16


def encoding_name(image: Any) -> str:
    """The encoding of an Image, or the original encoding of a CompressedImage."""
    if hasattr(image, "encoding"):
        return str(image.encoding)
    if image.format == "zstd":
        return _zstd_header(image)[0].encoding
    original, separator, _ = image.format.partition(";")
    return str(original) if separator else "mono8"


def as_plain_image(image: Any) -> Any:
    """The fields of the Image in a zstd message. Any other message is returned as it is."""
    if getattr(image, "format", "") != "zstd":
        return image
    plain, start = _zstd_header(image)
    check_size(plain.height, plain.width)
    size = plain.height * min(plain.step, plain.width * _MAX_BYTES_A_PIXEL)
    payload = bytes(image.data[start:])
    try:
        if payload.startswith(zstandard.FRAME_HEADER):
            plain.data = zstandard.ZstdDecompressor().stream_reader(payload).read(size + 1)
        else:  # Jazzy's plugin writes gzip, in spite of its name
            plain.data = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(payload, size + 1)
    except (zlib.error, zstandard.ZstdError) as error:
        raise InputError(f"the zstd image is damaged: {error}") from error
    return plain


def decompress(image: Any) -> np.ndarray:
    """The pixels of a `compressed` or `compressedDepth` message, in its original unit."""
    name = f"the image ('{image.format}')"
    if "compressedDepth" not in image.format:
        return decode_image(io.BytesIO(image.data), name, lossless=True)
    payload = bytes(image.data[_DEPTH_HEADER.size :])
    try:
        counts = _decode_rvl(payload) if "rvl" in image.format else decode_image(io.BytesIO(payload), name, True)
    except (ValueError, IndexError, struct.error) as error:
        raise InputError(f"{name} is damaged or cut short") from error
    if not image.format.startswith("32F"):
        return counts
    _, scale, offset = _DEPTH_HEADER.unpack_from(image.data)
    return scale / (np.where(counts > 0, counts, np.nan).astype(np.float32) - offset)


def _zstd_header(image: Any) -> tuple[SimpleNamespace, int]:
    if len(image.data) < _ZSTD_HEADER.size:
        raise InputError("the zstd image is cut short")
    height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(image.data)
    encoding = bytes(image.data[_ZSTD_HEADER.size :][: min(length, 64)]).decode(errors="replace")
    fields = SimpleNamespace(height=height, width=width, is_bigendian=is_bigendian, step=step, encoding=encoding)
    return fields, _ZSTD_HEADER.size + length


def _decode_rvl(payload: bytes) -> np.ndarray:
    """Wilson's RVL: runs of zeros alternate with runs of differences, all as integers of three bits a nibble."""
    width, height = struct.unpack_from("<II", payload)
    check_size(height, width)
    words = np.frombuffer(payload, "<u4", (len(payload) - 8) // 4, offset=8)
    nibbles = (words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32) & 15).ravel().astype(np.int32)
    starts = np.flatnonzero(np.r_[True, nibbles[:-1] < 8])
    places = np.arange(len(nibbles)) - np.repeat(starts, np.diff(np.r_[starts, len(nibbles)]))
    numbers = np.add.reduceat((nibbles & 7) << 3 * places, starts)

    differences, is_read = np.zeros(height * width, np.int32), np.zeros(height * width, bool)
    pixel = index = 0
    while pixel < len(differences):
        zeros, count = numbers[index : index + 2].tolist()
        run = slice(pixel + zeros, pixel + zeros + count)
        differences[run], is_read[run] = numbers[index + 2 : index + 2 + count], True
        pixel, index = run.stop, index + 2 + count
    values = np.cumsum(differences >> 1 ^ -(differences & 1))
    return (values * is_read).astype(np.uint16).reshape(height, width)
