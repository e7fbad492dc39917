"""What needs packages of a full ROS install. The wheels lack them, so these are skipped there."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Quaternion, Transform, TransformStamped, Vector3

from support.ros import MAPS, Bench, header, image_message, info_message, pixels_from_image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def bench(tmp_path, demo):
    with Bench(tmp_path) as bench:
        bench.wait_until_connected()
        bench.inputs["camera_info"].publish(info_message(demo.camera))
        bench.inputs["anchor/camera_info"].publish(info_message(demo.camera.resized(*demo.sensor_mm.shape)))
        bench.pause(0.1)
        yield bench


@pytest.fixture
def tf2_ros():
    return pytest.importorskip("tf2_ros")


@pytest.fixture
def cv_bridge():
    pytest.importorskip("message_filters")
    return pytest.importorskip("cv_bridge")


def link(second, child, position, quaternion):
    transform = Transform(translation=Vector3(**position), rotation=Quaternion(**{"w": 0.0} | quaternion))
    return TransformStamped(header=header(second), child_frame_id=child, transform=transform)


def test_tf_places_the_depth_camera_and_a_moving_table(tf2_ros, bench, demo):
    raw, upside_down = image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm[::-1, ::-1], "16UC1")
    tf2_ros.StaticTransformBroadcaster(bench.peer).sendTransform(link(0, "realsense", {}, {"z": 1.0}))
    moving = tf2_ros.TransformBroadcaster(bench.peer)
    bench.pause(1)
    outputs = bench.outputs(bench.send(raw, upside_down, depth_frame="realsense"), ["depth"])
    assert np.median(np.abs(pixels_from_image(outputs["depth"]) - demo.truth_m)) < 0.002

    assert bench.set("table_frame", "table").successful
    bench.pause(1)
    tilt = {"x": np.sin(np.radians(135) / 2), "w": np.cos(np.radians(135) / 2)}
    for second, factor in ((500, 1.0), (501, 2.0), (20, 1.5), (21, 1.5)):  # time jumps back, as in a looping bag
        moving.sendTransform(link(second, "table", {"z": factor * 0.45 * 2**0.5}, tilt))
        bench.pause(0.1)
        outputs = bench.outputs(bench.send(raw, second=second))
        if second != 20:  # its transform came before the node knew of the jump
            assert outputs["status"].has_cloud, outputs["status"].reason
            assert np.median(pixels_from_image(outputs["depth"]) / demo.truth_m) == pytest.approx(factor, rel=0.01)


def test_cv_bridge_reads_every_image_and_the_example_finds_glass(cv_bridge, bench, demo):
    poses = []
    bench.peer.create_subscription(PoseStamped, "suction_pose", poses.append, 1)
    command = [sys.executable, EXAMPLES / "suction_node.py", "--ros-args", "-r", f"__ns:={bench.namespace}"]
    with subprocess.Popen(command) as example:
        try:
            bench.wait_until(lambda: bench.peer.count_publishers(f"{bench.namespace}/suction_pose"))
            bench.pause(1)
            second = bench.send(image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm, "16UC1"))
            outputs = bench.outputs(second, [*MAPS, "depth"])
            bench.wait_until(lambda: poses)
        finally:
            example.kill()
    for name in [*MAPS, "depth"]:
        assert np.array_equal(cv_bridge.CvBridge().imgmsg_to_cv2(outputs[name]), pixels_from_image(outputs[name]))
    position = poses[0].pose.position
    column, row, _ = outputs["camera_info"].k.reshape(3, 3) @ [position.x, position.y, position.z] / position.z
    assert demo.glass[round(row), round(column)]
