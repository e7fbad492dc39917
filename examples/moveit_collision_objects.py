"""Keeps MoveIt's planning scene in step with the glass: one cylinder for each object, grown by its margin.

Run it beside the depth node: python3 examples/moveit_collision_objects.py
"""

from contextlib import suppress

import rclpy
from geometry_msgs.msg import Pose
from moveit_msgs.msg import CollisionObject
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from shape_msgs.msg import SolidPrimitive

from cdpr_ros.msg import Objects

REMEMBERED_FRAMES = 10  # an object that the arm hides for a moment is still there


class CollisionObjects(Node):
    def __init__(self) -> None:
        super().__init__("glass_collision_objects")
        self._publisher = self.create_publisher(CollisionObject, "collision_object", 100)
        self._frames_unseen: dict[str, int] = {}
        self.create_subscription(Objects, "cdpr/objects", self._on_objects, 1)

    def _on_objects(self, message: Objects) -> None:
        self._frames_unseen = {name: frames + 1 for name, frames in self._frames_unseen.items()}
        for each in message.objects:
            length_m, radius_m = each.bounds.dimensions
            grown = [length_m + 2 * each.margin_m, radius_m + each.margin_m]
            self._frames_unseen[name := f"glass_{each.id}"] = 0
            self._publisher.publish(
                CollisionObject(
                    header=message.header,
                    id=name,
                    pose=each.pose,
                    primitives=[SolidPrimitive(type=SolidPrimitive.CYLINDER, dimensions=grown)],
                    primitive_poses=[Pose()],
                    operation=CollisionObject.ADD,
                )
            )
        for name in [name for name, frames in self._frames_unseen.items() if frames > REMEMBERED_FRAMES]:
            self._publisher.publish(CollisionObject(header=message.header, id=name, operation=CollisionObject.REMOVE))
            del self._frames_unseen[name]


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(CollisionObjects())
