"""Publishes `suction_pose` for the best spot on glass; its z axis points into the surface.

Run it beside the depth node: python3 examples/suction_node.py
"""

from contextlib import suppress

import numpy as np
import rclpy
from cv_bridge import CvBridge
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from message_filters import Subscriber, TimeSynchronizer
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from suction_picker import pick


class SuctionNode(Node):
    def __init__(self) -> None:
        super().__init__("suction")
        self._bridge = CvBridge()
        self._poses = self.create_publisher(PoseStamped, "suction_pose", 1)
        images = [
            Subscriber(self, Image, f"cdpr/{name}") for name in ("depth", "normals", "confidence", "transparency")
        ]
        # All outputs of a frame carry the same stamp.
        self._synchronizer = TimeSynchronizer([Subscriber(self, CameraInfo, "cdpr/camera_info"), *images], 5)
        self._synchronizer.registerCallback(self._on_estimate)

    def _on_estimate(self, info: CameraInfo, *images: Image) -> None:
        depth_m, normals, confidence, transparency = map(self._bridge.imgmsg_to_cv2, images)
        if contact := pick(depth_m, normals, confidence, transparency > 0.5, info.k.reshape(3, 3)):
            self._poses.publish(PoseStamped(header=info.header, pose=approach_pose(*contact)))


def approach_pose(point: np.ndarray, normal: np.ndarray) -> Pose:
    shortest_rotation = np.append(np.cross([0, 0, 1], -normal), 1 - normal[2])
    x, y, z, w = (shortest_rotation / np.linalg.norm(shortest_rotation)).tolist()
    return Pose(position=Point(x=point[0], y=point[1], z=point[2]), orientation=Quaternion(x=x, y=y, z=z, w=w))


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(SuctionNode())
