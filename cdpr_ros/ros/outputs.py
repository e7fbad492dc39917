"""The node's publishers. An output that nobody subscribes to is not built."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointField
from std_msgs.msg import Header

from cdpr_ros.core.settings import NodeSettings
from cdpr_ros.io.messages.outputs import OUTPUT_TYPES, output_fields
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.ros.classes import message_class

_QOS_DEPTH = 2


class Messages(dict[str, Any]):
    """The messages of one estimate, by topic. Each is built on first access, and is None if there is no data."""

    def __init__(self, estimate: Estimate, header: Header, settings: NodeSettings) -> None:
        self._estimate, self._header, self._settings = estimate, header, settings

    def __missing__(self, topic: str) -> Any:
        fields = output_fields(topic, self._estimate, self._settings)
        return self.setdefault(topic, fields and self._message(topic, **fields))

    def _message(self, topic: str, data: Any = None, **fields: Any) -> Any:
        if topic == "points":
            fields["fields"] = [PointField(**field) for field in fields["fields"]]
        message = message_class(OUTPUT_TYPES[topic])(header=self._header, **fields)
        if data is not None:
            message.data.frombytes(data)  # assigning would check every byte in Python
        return message


class Outputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Reliable QoS works with both reliable and best-effort subscribers, and RViz requests it.
        self._publishers = {
            topic: node.create_publisher(message_class(kind), f"~/{topic}", _QOS_DEPTH)
            for topic, kind in OUTPUT_TYPES.items()
        }

    def publish(self, messages: Messages) -> None:
        for topic, publisher in self._publishers.items():
            if publisher.get_subscription_count() and messages[topic]:
                publisher.publish(messages[topic])

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
