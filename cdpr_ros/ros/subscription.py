"""A subscription that matches the publisher's message type and quality of service (QoS)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from cdpr_ros.ros.classes import message_class
from cdpr_ros.ros.transport import large_frame_advice


class _PublisherProfile(NamedTuple):
    message_type: str
    best_effort: bool
    latched: bool

    @classmethod
    def of(cls, publishers: Sequence[Any]) -> _PublisherProfile:
        return cls(
            publishers[0].topic_type,
            any(publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for publisher in publishers),
            all(publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for publisher in publishers),
        )


class MatchingSubscription:
    """Adapts to the publisher, because no fixed QoS works for every driver.

    A reliable subscriber receives nothing from a best-effort publisher, and a best-effort one loses every
    large frame that a reliable publisher sends over the default transport.
    """

    def __init__(self, node: Node, message_types: Sequence[str], topic: str, callback: Callable[[Any], None]) -> None:
        """Subscribes with whichever of `message_types` the publisher uses."""
        self._node, self._message_types, self._name, self._callback = node, message_types, topic, callback
        self.topic: str = node.resolve_topic_name(topic)
        self.has_publisher = False
        self._profile = _PublisherProfile(message_types[0], best_effort=False, latched=False)
        self._subscription: Any = None
        self.match_publishers()

    def match_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._name)  # this call applies remapping
        self.has_publisher = bool(publishers)
        profile = _PublisherProfile.of(publishers) if publishers else self._profile
        if self._subscription and profile == self._profile:
            return
        self.close()
        self._profile = profile
        qos = QoSProfile(
            depth=5,
            reliability=ReliabilityPolicy.BEST_EFFORT if profile.best_effort else ReliabilityPolicy.RELIABLE,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if profile.latched else DurabilityPolicy.VOLATILE,
        )
        message_type = profile.message_type if profile.message_type in self._message_types else self._message_types[0]
        self._subscription = self._node.create_subscription(
            message_class(message_type), self._name, self._callback, qos
        )

    def explain_silence(self) -> str:
        if not self.has_publisher:
            return f"nothing publishes {self.topic}; start the camera's driver, or give its topic as a launch argument"
        if self._profile.message_type not in self._message_types:
            return f"{self.topic} carries {self._profile.message_type}, and not {' or '.join(self._message_types)}"
        if self._profile.best_effort:
            return f"no frame arrives on {self.topic}, whose publisher is best effort. {large_frame_advice()}"
        return f"no frame arrives on {self.topic}, though it has a publisher; check that the camera is streaming"

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
