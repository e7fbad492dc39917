"""The installed node as a process, and a camera and a depth camera that feed it."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
from ament_index_python import get_package_prefix
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from cdpr_ros import Frame
from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.io.messages.topics import TRANSFORMS
from cdpr_ros.msg import Status
from cdpr_ros.ros.classes import message_class
from cdpr_ros.ros.transport import use_large_message_profile


def messages_of(frame: Frame) -> dict[str, Any]:
    """By topic, in the order to send them."""

    def image(pixels: np.ndarray, encoding: str) -> Image:
        message = Image(height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=pixels[0].nbytes)
        message.data.frombytes(pixels.tobytes())
        return message

    messages = {
        "camera_info": CameraInfo(height=frame.camera.height, width=frame.camera.width, k=frame.camera.matrix.ravel()),
        "anchor/depth": image(depth_as_uint16(frame.depth.depth_m, 1000), "16UC1"),
        "image_raw": image(frame.picture.pixels, "bayer_rggb8"),
    }
    for message in messages.values():
        message.header.frame_id = "camera"
    return messages


class Rig:
    def __init__(self, process: psutil.Popen) -> None:
        self.process, self.peer = process, rclpy.create_node("rig")
        kinds = {"camera_info": CameraInfo, "anchor/depth": Image, "image_raw": Image}
        self.publishers = {topic: self.peer.create_publisher(kind, topic, 5) for topic, kind in kinds.items()}
        self.delays_ms: list[float] = []  # from each frame's publishing to its cloud's arrival
        self.status = Status()
        self.peer.create_subscription(PointCloud2, "cdpr/points", self._on_cloud, 2)
        self.peer.create_subscription(Status, "cdpr/status", lambda status: setattr(self, "status", status), 10)

    @cached_property
    def _transforms(self) -> Any:
        return self.peer.create_publisher(message_class(TRANSFORMS), "/tf", 10)

    def send(self, messages: dict[str, Any], pose: np.ndarray | None = None) -> None:
        """`pose` is the camera's in the frame `world`."""
        stamp = self.peer.get_clock().now().to_msg()
        if pose is not None:
            link, numbers = TransformStamped(child_frame_id="camera"), pose_numbers(pose)
            link.header.stamp, link.header.frame_id = stamp, "world"
            position, turn = link.transform.translation, link.transform.rotation
            position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w = numbers
            self._transforms.publish(message_class(TRANSFORMS)(transforms=[link]))
        for topic, message in messages.items():
            message.header.stamp = stamp
            self.publishers[topic].publish(message)

    def spin_until(self, condition: Callable[[], object], wait_s: float = 0.2) -> None:
        """A message ends a wait. Short waits would take a core from the node."""
        while not condition():
            assert self.process.poll() is None, "the node has ended"
            rclpy.spin_once(self.peer, timeout_sec=wait_s)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.spin_until(lambda: time.monotonic() >= end, wait_s=0.005)

    def _on_cloud(self, cloud: PointCloud2) -> None:
        self.delays_ms.append(1e3 * (time.time() - cloud.header.stamp.sec - cloud.header.stamp.nanosec / 1e9))


@contextmanager
def running_node(*parameters: str) -> Iterator[Rig]:
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID="88")
    use_large_message_profile()
    command = [Path(get_package_prefix("cdpr_ros"), "lib/cdpr_ros/depth_node"), "--ros-args"]
    command += [word for parameter in parameters for word in ("-p", parameter)]
    rclpy.init()
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            rig = Rig(process)
            rig.spin_until(lambda: all(publisher.get_subscription_count() for publisher in rig.publishers.values()))
            yield rig
        finally:
            process.terminate()
            rclpy.shutdown()
