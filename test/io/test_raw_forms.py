"""Every form of one frame gives the same Stokes image, and what is not a raw frame is refused."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from sensor_msgs.msg import RegionOfInterest

from cdpr_ros import read_frame
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.files.images import read_image
from support.analytic import CELL_A
from support.raw import compressed, developed, frame_of, message, packed_gige, packed_lowest_first, planes, tiles
from support.ros import info_message

CHANNELS = "PolarizedAngles_0d_45d_90d_135d_"

# From 12 bits in the low end of 16, to messages and the settings that they need.
FORMS = {
    "8 bits": lambda raw: ([message((raw >> 4).astype("u1"), "mono8")], {}),
    "10 bits, low": lambda raw: ([message(raw >> 2, "mono16")], {"bit_depth": 10}),
    "10 bits, named": lambda raw: ([message(raw >> 2, "Mono10")], {}),
    "10 bits, high": lambda raw: ([message(raw >> 2 << 6, "mono16")], {}),
    "12 bits, low": lambda raw: ([message(raw, "mono16")], {}),
    "12 bits, high": lambda raw: ([message(raw << 4, "Polarized16")], {}),
    "10p": lambda raw: ([message(packed_lowest_first(raw >> 2, 10), "Polarized10p", raw.shape[1])], {}),
    "12p": lambda raw: ([message(packed_lowest_first(raw, 12), "PolarizeMono12p", raw.shape[1])], {}),
    "12Packed": lambda raw: ([message(packed_gige(raw), "PolarizeMono12Packed", raw.shape[1])], {}),
    "padded": lambda raw: ([message(np.pad(raw, ((0, 0), (0, 3)), constant_values=9999), "16UC1", raw.shape[1])], {}),
    "big-endian": lambda raw: ([message(raw.astype(">u2"), "mono16", is_bigendian=1)], {}),
    "no encoding": lambda raw: ([message(raw, "")], {"encoding": "PolarizeMono12"}),
    "PNG": lambda raw: ([compressed(raw, ".png", "mono16; png compressed ")], {}),
    "channels": lambda raw: ([message(np.dstack(planes(raw)), CHANNELS + "Mono16")], {}),
    "packed channels": lambda raw: (
        [message(packed_lowest_first(np.dstack(planes(raw)), 12), CHANNELS + "Mono12p", raw.shape[1] // 2)],
        {},
    ),
    "tiles": lambda raw: ([message(tiles(raw), "mono16")], {"raw_form": "tiles"}),
    "tiles in another order": lambda raw: (
        [message(tiles(raw, (90, 45, 135, 0)), "mono16")],
        {"raw_form": "tiles", "angles": "90 45 135 0"},
    ),
    "topics": lambda raw: ([message(plane, "mono16") for plane in planes(raw)], {"raw_form": "topics"}),
    "mirrored": lambda raw: ([message(raw[:, ::-1], "mono16")], {"mirror": "horizontal"}),
    "black level": lambda raw: ([message(raw + 100, "mono16")], {"black_level": 100}),
}


@pytest.fixture(scope="module", params=["rendered", "real"])
def raw(request, demo):
    if request.param == "rendered":
        light = demo.raw[200:520, 300:700] / 255
    else:
        light = read_image(request.getfixturevalue("data") / "raw" / "colour_vase_16bit.png") / 65535
    return (light * 3800).round().astype(np.uint16)


def assert_same_stokes(frame, raw, bits):
    expected, actual = (developed(each) for each in (frame_of(message(raw, "BayerRG12")), frame))
    assert actual.sensor == "imx250myr"
    assert (actual.stokes - expected.stokes).abs().max() < 1.5 / 2**bits


@pytest.mark.parametrize("name", FORMS)
def test_each_message_form_gives_the_same_stokes(raw, name):
    images, settings = FORMS[name](raw)
    assert_same_stokes(frame_of(*images, **settings), raw, 8 if name[0] == "8" else 10 if name[:2] == "10" else 12)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".npy"])
@pytest.mark.parametrize("form", ["mosaic", "channels", "tiles", "packed", "four files"])
def test_each_file_form_gives_the_same_stokes(raw, tmp_path, suffix, form):
    def save(name, pixels):
        path = tmp_path / (name + suffix)
        if suffix == ".npy":
            np.save(path, pixels)
        else:
            cv2.imwrite(str(path), pixels[..., [2, 1, 0, 3]] if pixels.ndim == 3 else pixels)
        return path

    if form == "four files":
        for angle, plane in zip((0, 45, 90, 135), planes(raw), strict=True):
            save(f"shot_{angle:03}", plane)
        frame = read_frame(tmp_path)
    else:
        pixels, settings = {
            "mosaic": (raw, {}),
            "channels": (np.dstack(planes(raw)), {}),
            "tiles": (tiles(raw), {"raw_form": "tiles"}),
            "packed": (packed_gige(raw), {"encoding": "Mono12Packed"}),
        }[form]
        frame = read_frame(save("frame", pixels), **settings)
    assert_same_stokes(frame, raw, 12)


@pytest.mark.parametrize(("encoding", "three_bytes"), [("Mono12p", "BC3A12"), ("Mono12Packed", "AB3C12")])
def test_both_packings_read_their_documented_bytes(encoding, three_bytes):
    rows = np.tile(np.frombuffer(bytes.fromhex(three_bytes), np.uint8), (8, 4))
    assert frame_of(message(rows, encoding, 8)).picture.pixels[0, :2].tolist() == [0xABC, 0x123]


@pytest.mark.parametrize("seed", range(40))
def test_any_layout_window_and_mirror_reads_the_light_that_fell_on_the_sensor(seed):
    rng = np.random.default_rng(seed)
    angles = list(itertools.permutations((0, 45, 90, 135)))[rng.integers(24)]
    bayer, mirror = rng.choice(["rggb", "bggr", "grbg", "gbrg"]), rng.choice(["none", "horizontal", "vertical", "both"])
    (left, top), (width, height) = rng.integers(0, 9, 2).tolist(), rng.integers(20, 50, 2).tolist()
    colour, aolp_rad = dict(zip("rgb", rng.uniform(0.2, 0.4, 3), strict=True)), rng.uniform(0, np.pi)

    def reading(y, x):
        polarizer_rad = np.radians(angles[y % 2 * 2 + x % 2])
        light = colour[bayer[y // 2 % 2 * 2 + x // 2 % 2]] * (1 + 0.01 * (x - left))
        return 65535 * light * (0.5 + np.cos(polarizer_rad - aolp_rad) ** 2)

    window = np.array([[reading(y, x) for x in range(left, left + width)] for y in range(top, top + height)], "u2")
    sent = window[:: -1 if mirror in ("vertical", "both") else 1, :: -1 if mirror in ("horizontal", "both") else 1]
    info = info_message(Camera.centred(64, 64, 60))
    info.roi = RegionOfInterest(x_offset=left, y_offset=top, width=width, height=height)
    order = {} if mirror == "none" else {"bayer_order": str(bayer)}
    frame = frame_of(message(sent, f"bayer_{bayer}16"), info=info, angles=angles, mirror=str(mirror), **order)

    s0 = np.mean(list(colour.values())) * (1 + 0.01 * np.arange(width))
    expected = s0 * np.array([1, np.cos(2 * aolp_rad) / 2, np.sin(2 * aolp_rad) / 2])[:, None, None]
    assert np.abs(developed(frame).stokes.numpy() - expected)[:, 4:-8, 4:-8].max() < 1e-4


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_mirrored_cameras_rays_are_mirrored(fisheye):
    distortion = (-0.1, 0.02, 0.01, -0.02, 0.01, 0, 0, 0, 0.01, 0.002, -0.01, 0.003, 0.02, -0.03)
    camera = Camera(40, 30, 50.0, 51.0, 22.0, 13.0, distortion[: 4 if fisheye else 14], fisheye)
    rays = camera.rays().numpy()
    assert np.allclose(camera.flipped(True, False).rays(), rays[..., ::-1] * [[[-1]], [[1]], [[1]]], atol=1e-5)
    assert np.allclose(camera.flipped(False, True).rays(), rays[:, ::-1] * [[[1]], [[-1]], [[1]]], atol=1e-5)


def test_a_calibration_of_the_half_size_channels_fits_the_mosaic():
    image = message(np.dstack(planes(np.tile(CELL_A, (8, 12)))), "8UC4")
    assert frame_of(image, info=info_message(Camera.centred(12, 8, 10))).camera == Camera.centred(24, 16, 20)


def test_malformed_sizes_and_strides_are_refused_or_read_within_their_data():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(1500):
        encoding = rng.choice(["mono8", "mono16", "Mono10p", "Mono12p", "Mono12Packed", "16UC4", "rgb8", "yuv422"])
        height, width = (int(rng.choice([0, 1, 8, 9, 12, 16, 2**31])) for _ in "hw")
        step = int(rng.choice([0, 7, 15, 24, 33, 128, 2**31]))
        image = message(
            np.zeros((1, min(max(0, step * height + rng.choice([0, 0, 0, -1, 5])), 5000)), "u1"), str(encoding)
        )
        image.height, image.width, image.step, image.is_bigendian = height, width, step, int(rng.integers(2))
        try:
            outcomes.append(
                developed(frame_of(image, raw_form=str(rng.choice(["auto", "tiles"])))).rgb.isfinite().all()
            )
        except InputError:
            continue
    assert len(outcomes) > 20
    assert all(outcomes)


MOSAIC = np.tile(CELL_A, (16, 16))


@pytest.mark.parametrize(
    ("image", "settings", "cause"),
    [
        (
            compressed(MOSAIC, ".jpg", "bayer_rggb8; jpeg compressed mono8"),
            {},
            "JPEG, which destroys the mosaic; use PNG",
        ),
        (message(np.dstack([MOSAIC] * 3), "rgb8"), {}, "debayering"),
        (message(np.tile(np.array([[60, 120], [120, 40]], "u1"), (16, 16)), "bayer_rggb8"), {}, "angles setting"),
        (message(MOSAIC, "mono8"), {"angles": "0 45 90 135"}, "angles setting"),
        (message(MOSAIC.astype("u2") << 8, "mono16"), {"bit_depth": 12}, "set bit_depth"),
        (message(MOSAIC.astype("u2"), ""), {"encoding": "PolarizeMono8"}, "correct encoding"),
        (message(MOSAIC, "bayer_grbg8"), {"mirror": "horizontal"}, "set bayer_order"),
    ],
    ids=["jpeg", "debayered", "ordinary colour camera", "wrong layout", "wrong alignment", "wrong override", "renamed"],
)
def test_what_cannot_be_the_declared_mosaic_is_refused(image, settings, cause):
    with pytest.raises(InputError, match=cause):
        developed(frame_of(image, **settings))


def test_a_binned_mosaic_is_refused():
    info = info_message(Camera.centred(64, 64, 60))
    info.binning_x = info.binning_y = 2
    with pytest.raises(InputError, match="binning off"):
        frame_of(message(MOSAIC, "mono8"), info=info)


def test_a_sequence_of_frames_is_not_taken_for_four_angles(tmp_path):
    for number in range(0, 140, 5):
        cv2.imwrite(str(tmp_path / f"frame_{number:04}.png"), MOSAIC)
    with pytest.raises(InputError, match="not a frame folder"):
        read_frame(tmp_path)


def test_a_jpeg_inside_a_tiff_is_refused(tmp_path):
    Image.fromarray(MOSAIC).save(tmp_path / "frame.tiff", compression="jpeg")
    with pytest.raises(InputError, match="JPEG"):
        read_frame(tmp_path / "frame.tiff")
