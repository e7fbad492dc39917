"""A subscription whose quality of service follows the publisher's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from cdpr_ros.ros.transport import large_frame_advice


class MatchingSubscription:
    """No fixed choice works for every driver.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses every
    large frame that a reliable publisher sends over the default transport.
    """

    def __init__(self, node: Node, kind: type, topic: str, callback: Callable[[Any], None]) -> None:
        self._node, self._kind, self._name, self._callback = node, kind, topic, callback
        self.topic: str = node.resolve_topic_name(topic)
        self.has_publisher = False
        self._best_effort = False
        self._latched = False
        self._subscription: Any = None
        self.follow_publishers()

    def follow_publishers(self) -> None:
        offers = [publisher.qos_profile for publisher in self._node.get_publishers_info_by_topic(self.topic)]
        self.has_publisher = bool(offers)
        best_effort = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
        latched = bool(offers) and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        if self._subscription and (not offers or (best_effort, latched) == (self._best_effort, self._latched)):
            return
        self.close()
        self._best_effort, self._latched = best_effort, latched
        qos = QoSProfile(
            depth=5,
            reliability=ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(self._kind, self._name, self._callback, qos)

    def explain_silence(self) -> str:
        if not self.has_publisher:
            return f"nothing publishes {self.topic}; start the camera's driver, or give its topic as a launch argument"
        if self._best_effort:
            return f"no frame arrives on {self.topic}, whose publisher is best effort. {large_frame_advice()}"
        return f"no frame arrives on {self.topic}, though it has a publisher; check that the camera is streaming"

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
