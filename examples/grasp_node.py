"""Publishes `suction_pose` and `jaw_pose`, the best grasp for each tool. Their z axes are the directions of approach.

Run it beside a depth node that has no pose_frame: python3 examples/grasp_node.py
"""

import sys
import time
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from grasps import jaw_grasps, opaque_points, suction_grasps
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from scipy.spatial.transform import Rotation

from cdpr_ros.geometry.cloud import POINT
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.msg import Object
from cdpr_ros.srv import Estimate


def main(node: Node) -> None:
    client = node.create_client(Estimate, "cdpr/estimate")
    publishers = {
        suction_grasps: node.create_publisher(PoseStamped, "suction_pose", 1),
        jaw_grasps: node.create_publisher(PoseStamped, "jaw_pose", 1),
    }
    while client.wait_for_service():
        rclpy.spin_until_future_complete(node, call := client.call_async(Estimate.Request()), timeout_sec=15)
        if not ((answer := call.result()) and answer.success):
            node.get_logger().warning(answer.reason if answer else "no answer", throttle_duration_sec=5)
            time.sleep(0.5)
            continue
        sizes = {(each.height, each.width) for each in (answer.cloud, answer.instances)}
        if not answer.has_objects or answer.objects.header.frame_id != answer.cloud.header.frame_id or len(sizes) > 1:
            sys.exit("This example needs the objects and the cloud alike: leave pose_frame and cloud_stride unset.")
        if answer.cloud.point_step != POINT.itemsize:
            sys.exit("This example needs all fields of the cloud: leave cloud_fields unset.")
        points = np.frombuffer(answer.cloud.data, POINT).reshape(answer.cloud.height, -1)
        instances = np.frombuffer(answer.instances.data, np.uint16).reshape(points.shape)
        # Most of the view is the table. If your camera is in TF, take gravity from there.
        up = np.array([np.nanmedian(points[name]) for name in ("normal_x", "normal_y", "normal_z")])
        scene = list(map(as_solid, answer.objects.objects)), opaque_points(points, instances), up / np.linalg.norm(up)
        for choose, publisher in publishers.items():
            for grasp in choose(*scene)[:1]:
                position = Point(**dict(zip("xyz", grasp.position.tolist(), strict=True)))
                quaternion = dict(zip("xyzw", Rotation.from_matrix(grasp.rotation).as_quat().tolist(), strict=True))
                pose = Pose(position=position, orientation=Quaternion(**quaternion))
                publisher.publish(PoseStamped(header=answer.objects.header, pose=pose))


def as_solid(message: Object) -> TransparentObject:
    position, turn = message.pose.position, message.pose.orientation
    return TransparentObject(
        center=np.array([position.x, position.y, position.z]),
        axis=Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([0, 0, 1]),
        length_m=message.bounds.dimensions[0],
        radii_m=np.array(message.radii_m),
        **{name: getattr(message, name) for name in ("id", "name", "confidence", "margin_m", "is_open", "is_round")},
    )


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        main(Node("grasps"))
