"""The arm moves by 22 mm between the two cameras' exposures: 90 ms at 0.25 m/s, along the optical axis."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from ament_index_python import get_package_prefix

from cdpr_ros.cli.main import main
from cdpr_ros.frame import DepthReading
from cdpr_ros.geometry.registration import register
from support.bags import read_bag, transform, write_bag
from support.ros import Bench, header, image_message, info_message, pixels_from_image

SPEED_M_S, LAG_S = 0.25, 0.09


def stamped(message, seconds):
    message.header = header(int(seconds))
    message.header.stamp.nanosec = round(seconds % 1 * 1e9)
    return message


def recording(path, demo, with_tf, speed_m_s=SPEED_M_S):
    camera = demo.camera.resized(*demo.sensor_mm.shape)
    records = [("/camera_info", 9.6, info_message(demo.camera)), ("/anchor/camera_info", 9.6, info_message(camera))]
    for seconds in (10 - LAG_S - 0.1, 10 - LAG_S):
        pose = np.eye(4)
        pose[2, 3] = speed_m_s * (10 - seconds)
        depth_m = register(DepthReading(demo.sensor_mm / 1e3, camera, pose), camera, camera, torch.device("cpu"))
        records.append(("/anchor/depth", seconds, stamped(image_message(depth_m.numpy(), "32FC1"), seconds)))
    for seconds in np.arange(9.7, 10.15, 0.04) if with_tf else ():
        records.append(("/tf", seconds, transform("base", "camera", seconds, (0.0, 0.0, speed_m_s * seconds))))
    records.append(("/image_raw", 10, stamped(image_message(demo.raw, "bayer_rggb8"), 10)))
    return write_bag(path, sorted(records, key=lambda record: record[1]))


def from_bag(path, out):
    assert main(["bag", str(path), str(out)]) == 0
    topics = read_bag(out)
    return [
        pixels_from_image(topics[f"/cdpr/{name}"][0]) if topics["/cdpr/depth"] else None
        for name in ("depth", "confidence")
    ]


def test_with_tf_the_depth_image_is_moved_to_the_frames_stamp(demo, tmp_path):
    depth_m, confidence = from_bag(recording(tmp_path / "in", demo, with_tf=True), tmp_path / "out")
    assert np.median(np.abs(depth_m - demo.truth_m)) < 0.002
    assert np.median(confidence) > 0.9


def test_without_tf_motion_lowers_the_confidence_and_a_still_camera_keeps_it(demo, tmp_path):
    depth_m, confidence = from_bag(recording(tmp_path / "moving", demo, with_tf=False), tmp_path / "a")
    assert depth_m is None or confidence.max() < 0.5
    assert np.median(from_bag(recording(tmp_path / "still", demo, False, speed_m_s=0), tmp_path / "b")[1]) > 0.9


@pytest.fixture
def environment_with_tf(tmp_path):
    """The ROS wheels lack tf2_msgs, so its one message is generated here."""
    if importlib.util.find_spec("tf2_msgs"):
        return None
    (tmp_path / "msg").mkdir()
    (tmp_path / "msg/TFMessage.msg").write_text("geometry_msgs/TransformStamped[] transforms\n")
    package = (Path(__file__).parents[2] / "package.xml").read_text()
    (tmp_path / "package.xml").write_text(
        package.replace("<name>cdpr_ros", "<name>tf2_msgs").replace("<exec_depend>tf2_msgs</exec_depend>", "")
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(tf2_msgs)\n"
        + "".join(
            f"find_package({name} REQUIRED)\n" for name in ("ament_cmake", "rosidl_default_generators", "geometry_msgs")
        )
        + "rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)\nament_package()\n"
    )
    options = f"-DBUILD_TESTING=OFF -DPython3_EXECUTABLE={sys.executable}"
    build = f"{sys.executable} -m colcon build --paths . --cmake-args {options}"
    script = f"{build} >&2 && source install/local_setup.bash && env -0"
    variables = subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)
    return dict(entry.split("=", 1) for entry in variables.split("\0") if entry)


def test_the_node_does_the_same_with_live_tf(demo, tmp_path, environment_with_tf):
    bag = recording(tmp_path / "in", demo, with_tf=True)
    player = Path(get_package_prefix("cdpr_ros"), "lib", "cdpr_ros", "play_bag")
    with Bench(tmp_path, environment=environment_with_tf) as bench:
        bench.wait_until_connected()
        names = ("image_raw", "camera_info", "anchor/depth", "anchor/camera_info")
        remappings = [word for name in names for word in ("-r", f"/{name}:={bench.namespace}/{name}")]
        command = [player, "--ros-args", "-p", f"bag:={bag}", "-p", "loop:=true", *remappings]
        with subprocess.Popen(command, env=environment_with_tf or os.environ) as playing:
            try:
                outputs = bench.received[10]
                bench.wait_until(
                    lambda: (
                        "depth" in outputs
                        and np.median(np.abs(pixels_from_image(outputs["depth"]) - demo.truth_m)) < 0.002
                    )
                )
            finally:
                playing.kill()
