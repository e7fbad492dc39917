"""Depth and raw images in the forms in which drivers, image_transport and camera SDKs give them."""

import gzip
import itertools
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zstandard
from sensor_msgs.msg import CompressedImage

from cdpr_ros import read_frame
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.messages.decoding import depth_m_from_image, raw_from_image
from support.raw import compressed, message, packed_lowest_first

DEPTH_MM = np.random.default_rng(0).integers(300, 9000, (24, 32)).astype(np.uint16)
DEPTH_MM[:2], DEPTH_MM[9, 4:20], DEPTH_MM[-1, -3:] = 0, 0, 0


def rvl(depth):
    """A plain encoder, written from Wilson's description."""
    numbers, previous, runs = [], 0, [list(run) for _, run in itertools.groupby(depth.ravel().tolist(), bool)]
    for zeros, values in itertools.zip_longest(runs[::2], runs[1::2], fillvalue=[]):
        numbers += [len(zeros), len(values)]
        for value in values:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = "".join(
        f"{int(digit) + 8 * (place < len(f'{number:o}') - 1):x}"
        for number in numbers
        for place, digit in enumerate(f"{number:o}"[::-1])
    )
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *depth.shape[::-1], *words)


def zstd(pixels, encoding, compress=gzip.compress):
    header = struct.pack("<IIBII", *pixels.shape, 0, pixels[0].nbytes, len(encoding)) + encoding.encode()
    return CompressedImage(format="zstd", data=header + compress(pixels.tobytes()))


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


INVERSE = np.where(DEPTH_MM > 0, 10100 / (DEPTH_MM.clip(1) / 1e3) - 1009, 0).round().astype(np.uint16)
DEPTH_FORMS = {
    **{name: message(DEPTH_MM, name) for name in ("16UC1", "mono16", "Mono16", "16SC1", "Z16", "Coord3D_C16")},
    "png": CompressedImage(format="16UC1; compressedDepth png", data=bytes(12) + png(DEPTH_MM)),
    "older png": CompressedImage(format="16UC1; compressedDepth", data=bytes(12) + png(DEPTH_MM)),
    "rvl": CompressedImage(format="16UC1; compressedDepth rvl", data=bytes(12) + rvl(DEPTH_MM)),
    "inverse": CompressedImage(
        format="32FC1; compressedDepth png", data=struct.pack("<iff", 0, 10100, -1009) + png(INVERSE)
    ),
    "compressed": compressed(DEPTH_MM, ".png", "16UC1; png compressed"),
    "zstd": zstd(DEPTH_MM, "16UC1"),
    "true zstd": zstd(DEPTH_MM, "16UC1", zstandard.compress),
    "zstd metres": zstd((DEPTH_MM / 1e3).astype("f4"), "32FC1"),
}


@pytest.mark.parametrize("form", DEPTH_FORMS)
def test_every_lossless_form_of_depth_gives_the_same_metres(form):
    tolerance = 5e-4 if form == "inverse" else 1e-6
    assert np.allclose(np.nan_to_num(depth_m_from_image(DEPTH_FORMS[form])), DEPTH_MM / 1e3, rtol=tolerance)


@pytest.mark.parametrize("form", ["png", "rvl", "zstd"])
@pytest.mark.parametrize("length", [3, 40, 500])
def test_depth_that_is_cut_short_is_refused(form, length):
    with pytest.raises(InputError):
        depth_m_from_image(CompressedImage(format=DEPTH_FORMS[form].format, data=DEPTH_FORMS[form].data[:length]))


def test_depth_that_lost_its_bits_is_refused():
    with pytest.raises(InputError, match="use the compressedDepth topic"):
        depth_m_from_image(compressed(DEPTH_MM.astype(np.uint8), ".png", "16UC1; png compressed"))


def test_a_mosaic_comes_through_zstd():
    pixels, encoding = raw_from_image(zstd(DEPTH_MM, "bayer_rggb16"))
    assert np.array_equal(pixels, DEPTH_MM)
    assert encoding.bayer == "rggb"


@pytest.mark.parametrize(("sign", "baseline_m"), [(1, 0.06), (1, -0.06), (-1, -0.06), (-1, 0.06)])
def test_disparity_and_baseline_may_have_either_sign(sign, baseline_m):
    pixels = np.where(DEPTH_MM > 0, sign * 500 * 0.06 / (DEPTH_MM.clip(1) / 1e3), np.inf).astype("f4")
    low, high = sorted([sign * 1, sign * 200])
    fields = {"f": 500, "t": baseline_m, "min_disparity": low, "max_disparity": high}
    depth_m = depth_m_from_image(SimpleNamespace(image=message(pixels, "32FC1"), **fields))
    assert np.allclose(np.nan_to_num(depth_m), DEPTH_MM / 1e3)


def test_a_file_without_a_header_takes_its_size_from_the_calibration(tmp_path):
    path, camera, pixels = tmp_path / "frame.raw", Camera.centred(32, 24, 40), DEPTH_MM // 4
    for stored in (pixels, pixels.astype(np.uint8)):
        stored.tofile(path)
        assert np.array_equal(read_frame(path, camera).picture.pixels, stored)
    packed_lowest_first(pixels, 12).tofile(path)
    assert np.array_equal(read_frame(path, camera, encoding="Mono12p").picture.pixels, pixels)
    with pytest.raises(InputError, match=r"1\.5 bytes for each .* set encoding"):
        read_frame(path, camera)
    with pytest.raises(InputError, match="--camera-info"):
        read_frame(path)
