import numpy as np
import pytest
import torch

from cdpr_ros.frame import Developed, Mosaic
from cdpr_ros.io.files.images import read_image
from cdpr_ros.polarization.image import decode
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes, encode_polarization
from support.analytic import CELL_A, disc_errors_deg, mosaic_by_malus

SENSORS = ("imx250mzr", "imx250myr")


def decoded(pixels, sensor="imx250mzr", step=2, **details):
    size = pixels.shape[0] // step, pixels.shape[1] // step
    return decode(Mosaic(pixels, **details), size, sensor, torch.device("cpu"))


def degrees(image):
    return aolp_from_stokes(image.stokes).rad2deg().numpy()


@pytest.mark.parametrize("step", [1, 2, 4])
@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 257)])
def test_a_known_cell_reads_the_same_everywhere_including_the_border(sensor, step, dtype, gain):
    image = decoded(np.tile(CELL_A, (8, 12)).astype(dtype) * gain, sensor, step)
    assert image.size == (16 // step, 24 // step)
    assert np.allclose(image.stokes.permute(1, 2, 0) * 255, [100, 30, 40], atol=1e-3)
    assert np.allclose(degrees(image), 26.565, atol=0.01)
    assert np.allclose(dolp_from_stokes(image.stokes), 0.5, atol=1e-5)


@pytest.mark.parametrize("aolp_deg", [3, 30, 88, 120, 177])
def test_angles_follow_the_law_of_malus(aolp_deg):
    image = decoded(mosaic_by_malus(np.full((8, 8), 20000.0), aolp_deg, 0.3).astype(np.uint16))
    assert np.allclose(degrees(image), aolp_deg, atol=0.02)
    assert np.allclose(dolp_from_stokes(image.stokes), 0.3, atol=1e-3)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("offset", [(1, 0), (0, 1), (3, 2)])
def test_a_region_of_interest_of_any_size_keeps_the_angle(sensor, offset):
    pixels = np.tile(CELL_A, (10, 10))[offset[1] :, offset[0] :]
    assert np.allclose(degrees(decoded(pixels, sensor, offset=offset)), 26.565, atol=0.01)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("step", [1, 2, 4])
def test_a_brightness_ramp_is_neither_polarized_nor_displaced(sensor, step):
    rows, columns = np.indices((32, 32))
    image = decoded((1000 + 700 * rows + 900 * columns).astype(np.uint16), sensor, step)
    inner = np.s_[4 // step : -4 // step, 4 // step : -4 // step]
    rows, columns = np.indices(image.size) * step + (step - 1) / 2
    assert dolp_from_stokes(image.stokes)[inner].max() < 1e-4
    assert np.allclose(image.stokes[0][inner] * 65535, (1000 + 700 * rows + 900 * columns)[inner], rtol=1e-4)


@pytest.mark.parametrize(("bayer", "lit"), [("", 0), ("rggb", 0), ("bggr", 2), ("grbg", 1)])
def test_the_first_cell_has_the_first_colour(bayer, lit):
    block = np.zeros((4, 4), np.uint8)
    block[:2, :2] = 200
    colour = decoded(np.tile(block, (16, 16)), "auto", bayer=bayer).rgb.mean((1, 2))
    assert (colour > 0.3).tolist() == [channel == lit for channel in range(3)]


def test_shrinking_averages_stokes_and_not_angles():
    aolp_rad = np.radians(np.tile([1.0, 179.0], (16, 8))).astype(np.float32)
    picture = Developed(np.full((16, 16, 3), 0.5, np.float32), aolp_rad, np.full((16, 16), 0.4, np.float32))
    angle = degrees(decode(picture, (4, 4), "auto", torch.device("cpu")).resized((4, 4)))
    assert np.minimum(angle, 180 - angle).max() < 0.2


@pytest.mark.parametrize("cell", [[[0, 0], [0, 0]], [[0, 255], [0, 255]]])
def test_black_and_impossible_cells_stay_in_range(cell):
    image = decoded(np.tile(np.array(cell, np.uint8), (8, 8)))
    assert encode_polarization(image.stokes).abs().max() <= 1
    assert 0 <= image.rgb.min() <= image.rgb.max() <= 1


def test_aolp_never_reaches_pi():
    assert aolp_from_stokes(torch.tensor([1.0, 1.0, -1e-9]).reshape(3, 1, 1)) < torch.pi


def test_twelve_bits_look_the_same_at_either_end_of_sixteen(demo):
    low, high = (decoded(demo.raw.astype(np.uint16) * gain, "auto").rgb for gain in (16, 256))
    assert torch.allclose(low, high, atol=1e-3)


def test_noise_on_a_mono_sensor_is_not_taken_for_colour():
    dark = np.random.default_rng(0).poisson(3, (1024, 1224)).astype(np.uint8)
    assert decoded(dark, "auto").sensor == "imx250mzr"


@pytest.mark.parametrize("name", ["mono_fruit", "mono_polarizers", "mono_through_glass_16bit", "colour_vase_16bit"])
def test_real_frames_show_their_sensor(data, name):
    assert decoded(read_image(data / "raw" / f"{name}.png"), "auto").sensor == SENSORS[name.startswith("colour")]


def test_real_polarizers_read_their_known_angles(data):
    image = decoded(read_image(data / "raw" / "mono_polarizers.png"), step=4)
    assert max(disc_errors_deg(aolp_from_stokes(image.stokes).numpy())) < 1
