"""The launch file, under the real `ros2 launch`. The wheels lack that, so these are skipped there."""

import signal
import subprocess
import time

import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import PointCloud2

from support.ros import fields_of

pytest.importorskip("ros2launch")

LAUNCH = ["ros2", "launch", "cdpr_ros", "depth.launch.py"]


def test_the_demo_bag_gives_a_cloud_with_the_given_settings():
    clouds, peer = [], rclpy.create_node("launch_peer")
    peer.create_subscription(PointCloud2, "/left/cdpr/points", clouds.append, 1)
    with subprocess.Popen([*LAUNCH, "bag:=demo", "loop:=true", "namespace:=left", "output_size:=400"]) as launch:
        try:
            deadline = time.monotonic() + 120
            while not clouds and launch.poll() is None and time.monotonic() < deadline:
                rclpy.spin_once(peer, timeout_sec=0.1)
        finally:
            launch.send_signal(signal.SIGINT)
            peer.destroy_node()
    assert launch.returncode == 0
    assert (clouds[0].width, clouds[0].height) == (400, 300)
    assert 0.3 < np.nanmedian(fields_of(clouds[0])["z"]) < 1


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("camera:=sony", "one of aravis2"), ("params_file:=/no/file", "does not exist"), ("anchor:=table", "one of auto")],
)
def test_a_wrong_argument_ends_the_launch_with_the_cause(argument, cause):
    result = subprocess.run([*LAUNCH, argument], capture_output=True, text=True, timeout=120, check=False)
    assert cause in result.stdout + result.stderr


@pytest.mark.parametrize("group", ["<group>{}</group>", "{}"])
def test_a_second_camera_does_not_inherit_the_first_ones_arguments(tmp_path, group):
    include = '<include file="$(find-pkg-share cdpr_ros)/launch/depth.launch.py"><arg name="{}" value="{}"/></include>'
    cameras = [group.format(include.format(*argument)) for argument in (("anchor", "table"), ("model", "/no/model"))]
    (tmp_path / "two.launch.xml").write_text(f"<launch>{''.join(cameras)}</launch>")
    command = ["ros2", "launch", tmp_path / "two.launch.xml"]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120).stdout
    assert (log.count("one of auto"), log.count("'/no/model'")) == (1, 1)


def test_a_parents_arguments_and_ours_stay_apart(tmp_path):
    (tmp_path / "cell.launch.xml").write_text(
        """<launch>
          <arg name="params_file" default="/the/robots/own.yaml"/>
          <include file="$(find-pkg-share cdpr_ros)/launch/depth.launch.py"><arg name="anchor" value="table"/></include>
          <arg name="device" default="/dev/gripper"/>
          <log message="the robot has $(var model) and $(var device)"/>
        </launch>"""
    )
    command = ["ros2", "launch", tmp_path / "cell.launch.xml", "model:=ur5e", "camera:=wrist"]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120).stdout
    assert "the robot has ur5e and /dev/gripper" in log
    assert "one of auto" in log  # our node was started, with the one argument that was passed to it
