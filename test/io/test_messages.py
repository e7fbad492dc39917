import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.io.bags.reader import Bag
from cdpr_ros.io.messages.decoding import camera_from_info, depth_m_from_image, raw_from_image
from support.ros import image_message, info_message

PIXELS = np.arange(1000, 1000 + 8 * 12, dtype=np.uint16).reshape(8, 12)
CAMERA = Camera.centred(2448, 2048, 2400.0)


def test_big_endian_and_padded_rows_give_the_same_pixels():
    message = image_message(np.pad(PIXELS, ((0, 0), (0, 3)), constant_values=65535).astype(">u2"), "bayer_bggr16")
    message.width, message.is_bigendian = 12, 1
    pixels, encoding = raw_from_image(message)
    assert np.array_equal(pixels, PIXELS)
    assert encoding.bayer == "bggr"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoding": ""}, "pixel format"),
        ({"encoding": "PolarizedDolpAolp_BayerRG8"}, "not a raw mosaic"),
        ({"step": 12}, "too few"),
        ({"height": 9}, "192 bytes"),
        ({"height": 0}, "sides must be"),
        ({"height": 60000, "width": 60000}, "megapixels"),
    ],
)
def test_a_malformed_image_names_its_fault(changes, cause):
    message = image_message(PIXELS, "mono16")
    for name, value in changes.items():
        setattr(message, name, value)
    with pytest.raises(InputError, match=cause):
        raw_from_image(message)


def test_both_depth_encodings_give_metres():
    assert np.allclose(depth_m_from_image(image_message(PIXELS, "16UC1")), PIXELS / 1000)
    assert np.allclose(depth_m_from_image(image_message(PIXELS.astype("f4") / 1000, "32FC1")), PIXELS / 1000)


@pytest.mark.parametrize("empty", ["k", "p"])
def test_either_of_k_and_p_is_enough(empty):
    info = info_message(CAMERA)
    getattr(info, empty)[:] = 0
    assert camera_from_info(info) == CAMERA


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_an_uncalibrated_camera_is_refused(value):
    with pytest.raises(InputError, match="not calibrated"):
        camera_from_info(CameraInfo(width=64, height=48, k=np.full(9, value), p=np.full(12, value)))


def test_a_calibration_made_at_half_the_size_is_refused():
    info = info_message(CAMERA.resized(1024, 1224))
    info.width, info.height = 2448, 2048
    with pytest.raises(InputError, match="another size"):
        camera_from_info(info)


def test_stereo_depth_is_described_by_its_projection():
    info = info_message(CAMERA)
    info.k[[0, 4]], info.distortion_model, info.d = 2300, "plumb_bob", [-0.2, 0.0, 0.0, 0.0, 0.0]
    assert camera_from_info(info, of_depth=True) == CAMERA
    assert camera_from_info(info).fx == 2300


def test_a_region_of_interest_moves_the_centre():
    info = info_message(CAMERA)
    info.roi = RegionOfInterest(x_offset=101, y_offset=40, width=12, height=8)
    assert camera_from_info(info) == Camera(12, 8, 2400, 2400, 1223.5 - 101, 1023.5 - 40)


def test_a_bag_written_by_ros_is_read(data):
    bag = Bag(data / "bags" / "images_sqlite3", ["sensor_msgs/msg/Image"])
    assert {record.topic for record in bag.records(bag.topics)} == set(bag.topics) != set()
    with pytest.raises(InputError, match="no topic of type"):
        Bag(data / "bags" / "cdr_test_mcap", ["sensor_msgs/msg/Image"])
