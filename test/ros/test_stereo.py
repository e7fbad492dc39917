"""A stereo matcher's DisparityImage as the anchor, live and in a bag."""

import numpy as np
import pytest
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from stereo_msgs.msg import DisparityImage

from cdpr_ros import Estimator
from cdpr_ros.cli.main import main
from cdpr_ros.io.messages.topics import camera_info_topic_for
from support.bags import STORE, read_bag, write_bag
from support.ros import Bench, header, image_message, info_message, pixels_from_image


@pytest.fixture
def disparity(demo):
    """As stereo_image_proc writes it: what was not matched is one below min_disparity."""
    pixels = np.where(demo.sensor_mm > 0, 500 * 0.05 * 1000 / demo.sensor_mm.clip(1), 3).astype(np.float32)
    return DisparityImage(header=header(1), image=image_message(pixels, "32FC1"), f=500.0, t=0.05, min_disparity=4.0)


def test_in_a_bag_it_gives_what_the_same_depth_gives(demo, disparity, tmp_path):
    raw = image_message(demo.raw, "mono8")
    raw.header = header(1)
    recorded = STORE.deserialize_cdr(serialize_message(disparity), "stereo_msgs/msg/DisparityImage")
    records = [
        ("/camera_info", 1, info_message(demo.camera)),
        ("/stereo/disparity", 1, recorded),
        ("/image_raw", 1, raw),
    ]
    source = write_bag(tmp_path / "in", records)
    assert main(["bag", str(source), str(tmp_path / "out"), "--precision", "float32"]) == 0
    depth_m = pixels_from_image(read_bag(tmp_path / "out")["/cdpr/depth"][0])
    assert np.abs(depth_m - Estimator(precision="float32").estimate(demo.frame).depth).mean() < 1e-4
    assert camera_info_topic_for("/stereo/disparity") == "/stereo/left/camera_info"


def test_the_node_takes_it_and_publishes_the_transmission(demo, disparity, tmp_path):
    with Bench(tmp_path, model="compact", dereflect="picture") as bench:
        bench.peer.destroy_publisher(bench.inputs["anchor/depth"])
        bench.inputs["anchor/depth"] = bench.peer.create_publisher(DisparityImage, "anchor/depth", 10)
        cleaned = []
        bench.peer.create_subscription(Image, "cdpr/transmission", cleaned.append, 10)
        bench.wait_until_connected()
        outputs = bench.outputs(bench.send(image_message(demo.raw, "mono8"), disparity), ["depth", "image"])
        bench.wait_until(lambda: cleaned)
    assert demo.glass_error_mm(pixels_from_image(outputs["depth"])) < 25
    assert (cleaned[0].header, pixels_from_image(cleaned[0]).shape) == (
        outputs["image"].header,
        pixels_from_image(outputs["image"]).shape,
    )
