"""Replays a bag's camera topics for the depth node.

Unlike `ros2 bag play`, it waits until the model has loaded, and always publishes with reliable QoS.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from cdpr_ros.io.bags.reader import Bag
from cdpr_ros.io.messages.topics import COMPRESSED_IMAGE, IMAGE, RECORDED_TYPES, is_own_output, is_static_tf
from cdpr_ros.ros.classes import is_installed, message_class
from cdpr_ros.ros.process import STEADY_CLOCK, run_node

_SETTLE_S = 0.5  # lets the subscriber's other topics connect; also the pause between two loops


class Player(Node):
    def __init__(self) -> None:
        super().__init__("bag_player")
        path = self.declare_parameter("bag", "", ParameterDescriptor(description="An MCAP or SQLite bag.")).value
        self._loop = self.declare_parameter(
            "loop", False, ParameterDescriptor(description="Play the bag in a loop.")
        ).value
        self._bag = Bag(Path(path).expanduser(), [name for name in RECORDED_TYPES if is_installed(name)])
        for damage in self._bag.damage:
            self.get_logger().warning(f"{path}: {damage}")
        self._outputs = {
            topic: self.create_publisher(message_class(kind), topic, _qos(topic))
            for topic, kind in self._bag.topics.items()
            if not is_own_output(topic, self._bag.topics)
        }
        description = ParameterDescriptor(description="Publish the time of recording on /clock.")
        with_clock = self.declare_parameter("clock", False, description).value
        self._clock_output = self.create_publisher(Clock, "/clock", 1) if with_clock else None
        self._playback = self._play()
        self.create_timer(0.005, lambda: next(self._playback, None), clock=STEADY_CLOCK)

    def _play(self) -> Iterator[None]:
        """Yields whenever it has to wait, so that the executor stays responsive."""
        images = [topic for topic in self._outputs if self._bag.topics[topic] in (IMAGE, COMPRESSED_IMAGE)]
        self.get_logger().info(f"waiting for a subscriber to {' or '.join(images)}")
        while not any(self._outputs[topic].get_subscription_count() for topic in images):
            yield
        while True:
            start, first = time.monotonic() + _SETTLE_S, None
            for record in self._bag.records(list(self._outputs)):
                first = first or record
                while (now_ns := first.time_ns + int(1e9 * (time.monotonic() - start))) < record.time_ns:
                    if self._clock_output:
                        self._clock_output.publish(Clock(clock=Time(nanoseconds=max(now_ns, 0)).to_msg()))
                    yield
                self._outputs[record.topic].publish(record.data)
            if not self._loop:
                self.get_logger().info("the bag has ended")
                return
            yield


def _qos(topic: str) -> QoSProfile:
    latched = is_static_tf(topic)
    return QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE)


def main() -> int:
    return run_node(Player)
