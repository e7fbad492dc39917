"""Poses from TF."""

from __future__ import annotations

from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from cdpr_ros.errors import InputError
from cdpr_ros.geometry.registration import transform_matrix

try:
    import tf2_ros
except ModuleNotFoundError:  # the ROS wheels lack it, and only some set-ups need it
    tf2_ros = None

_WAIT = Duration(seconds=0.1)


class Transforms:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._listener: Any = None
        self._latest_ns = 0

    def listen(self) -> None:
        """Not from the start, because /tf is busy on a robot."""
        if tf2_ros and not self._listener:
            self._listener = tf2_ros.TransformListener(tf2_ros.Buffer(), self._node)

    def pose(self, frame_id: str, seen_from: Header) -> np.ndarray:
        """(4, 4) that takes points of `frame_id` into the header's frame, at the header's time."""
        if not self._listener:
            raise InputError("TF has not arrived yet" if tf2_ros else "tf2_ros is not installed")
        buffer, when = self._listener.buffer, Time.from_msg(seen_from.stamp)
        if when.nanoseconds < self._latest_ns:  # a bag has looped, and TF would refuse its data as old
            buffer.clear()
        self._latest_ns = when.nanoseconds
        try:
            transform = buffer.lookup_transform(seen_from.frame_id, frame_id, when, _WAIT).transform
        except tf2_ros.TransformException as error:
            raise InputError(f"TF: {error}") from None
        return transform_matrix(transform)

    def close(self) -> None:
        if self._listener:
            self._listener.unregister()
