"""An arm moves along x at 0.3 m/s. The depth image is taken 50 ms before the frame."""

import numpy as np
import pytest

from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.io.messages.assembler import Assembler
from cdpr_ros.io.messages.topics import Topics, is_own_output
from support.analytic import CAMERA
from support.bags import CELLS, stamped, transform
from support.ros import image_message, info_message


def assembler_with(*links):
    assembler = Assembler(StreamSettings(), Topics(["image_raw"], "camera_info", "depth", "depth_info"))
    for second in (9.9, 10.1):
        assembler.transforms.add(transform("base", "wrist", second, (0.3 * (second - 9), 0.0, 0.0)), is_static=False)
    for parent, child in links:
        assembler.transforms.add(transform(parent, child), is_static=True)
    return assembler


@pytest.mark.parametrize(
    ("depth_mount", "image_mount", "offset_m"),
    [("base", "wrist", -0.3), ("wrist", "base", 0.285), ("wrist", "wrist", -0.015)],
)
def test_the_depth_camera_is_placed_where_it_was_at_its_own_stamp(depth_mount, image_mount, offset_m):
    assembler = assembler_with((depth_mount, "depth"), (image_mount, "camera"))
    depth = stamped(image_message(np.ones(CAMERA.size, "f4"), "32FC1"), 9, "depth")
    depth.header.stamp.nanosec = 950_000_000
    assembler.depth.info = info_message(CAMERA)
    assembler.depth.add(depth, 10**10)
    frame = assembler.frame(stamped(image_message(CELLS, "mono8"), 10), 10**10, StreamSettings())
    assert frame.depth.pose[0, 3] == pytest.approx(offset_m)


def test_a_scene_that_moves_under_a_parked_arm_has_its_motion_error():
    assembler = Assembler(StreamSettings(), Topics(["image_raw"], "camera_info", "depth", "depth_info"))
    for second in (9.8, 10.1):
        assembler.transforms.add(transform("base", "camera", second), is_static=False)
    for second, offset_s in ((9, 0.93), (10, 0.08)):
        depth_m = np.full(CAMERA.size, 1 + 0.25 * (second + offset_s - 10), "f4")
        depth = stamped(image_message(depth_m, "32FC1"), second, "camera")
        depth.header.stamp.nanosec = round(offset_s * 1e9)
        assembler.depth.add(depth, 10**10)
    frame = assembler.frame(stamped(image_message(CELLS, "mono8"), 10), 10**10, StreamSettings())
    assert frame.depth.motion_error_m == pytest.approx(0.25 * 0.07, rel=0.01)


def test_an_image_stamped_zero_is_looked_up_at_its_arrival():
    image, settings = stamped(image_message(CELLS, "mono8"), 0), StreamSettings(pose_frame="base")
    assert assembler_with(("wrist", "camera")).frame(image, 10**10, settings).pose[0, 3] == pytest.approx(0.3)


def test_a_camera_in_the_nodes_namespace_keeps_its_topics():
    recorded = ["/cdpr/image_raw/compressed", "/cdpr/camera_info", "/cdpr/depth/compressedDepth"]
    assert [is_own_output(topic, recorded) for topic in recorded] == [False, False, True]
    assert is_own_output("/cdpr/camera_info", ["/image_raw"])
