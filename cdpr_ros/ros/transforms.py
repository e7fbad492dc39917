"""Feeds a `TransformBuffer` from /tf and /tf_static."""

from __future__ import annotations

from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from cdpr_ros.io.messages.topics import TRANSFORMS, is_static_tf
from cdpr_ros.io.messages.transforms import TransformBuffer
from cdpr_ros.ros.classes import is_installed, message_class

_DURABILITIES = {"/tf": DurabilityPolicy.VOLATILE, "/tf_static": DurabilityPolicy.TRANSIENT_LOCAL}


class TransformListener:
    def __init__(self, node: Node, buffer: TransformBuffer) -> None:
        self._node, self._buffer = node, buffer
        self._subscriptions: list[Any] = []
        self._has_tf2_msgs = is_installed(TRANSFORMS)

    def listen(self) -> None:
        """Subscribe. This is delayed until TF is needed, because /tf has a high message rate on a robot."""
        if self._has_tf2_msgs and not self._subscriptions:
            self._subscriptions = [
                self._node.create_subscription(
                    message_class(TRANSFORMS),
                    topic,
                    partial(self._buffer.add, is_static=is_static_tf(topic)),
                    QoSProfile(depth=100, durability=durability),
                )
                for topic, durability in _DURABILITIES.items()
            ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
