"""The node's publishers. An output that nobody subscribes to is not built."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node

from cdpr_ros.core.settings import NodeSettings
from cdpr_ros.io.messages.outputs import OUTPUT_TYPES, header_of, output_fields
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.ros.classes import build_message, is_installed, message_class

_QOS_DEPTH = 2


class Messages(dict[str, Any]):
    """The messages of one estimate, by topic. Each is built on first access, and is None if there is no data."""

    def __init__(self, estimate: Estimate, image: Any, settings: NodeSettings) -> None:
        self._estimate, self._header, self._settings = estimate, header_of(image), settings

    def __missing__(self, topic: str) -> Any:
        fields = output_fields(topic, self._estimate, self._header, self._settings)
        return self.setdefault(topic, fields and build_message(OUTPUT_TYPES[topic], fields))


class Outputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Reliable QoS works with both reliable and best-effort subscribers, and RViz requests it.
        self._publishers = {
            topic: node.create_publisher(message_class(kind), f"~/{topic}", _QOS_DEPTH)
            for topic, kind in OUTPUT_TYPES.items()
            if is_installed(kind)
        }

    @property
    def has_subscriber(self) -> bool:
        return any(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, messages: Messages) -> None:
        for topic, publisher in self._publishers.items():
            if publisher.get_subscription_count() and messages[topic]:
                publisher.publish(messages[topic])

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
