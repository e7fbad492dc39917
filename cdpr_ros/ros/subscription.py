"""A subscription whose type and quality of service follow the publisher's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from cdpr_ros.ros.classes import message_class
from cdpr_ros.ros.transport import large_frame_advice


class _Offer(NamedTuple):
    kind: str
    best_effort: bool
    latched: bool

    @classmethod
    def of(cls, publishers: Sequence[Any]) -> _Offer:
        return cls(
            publishers[0].topic_type,
            any(publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for publisher in publishers),
            all(publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for publisher in publishers),
        )


class MatchingSubscription:
    """No fixed choice works for every driver.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses every
    large frame that a reliable publisher sends over the default transport.
    """

    def __init__(self, node: Node, kinds: Sequence[str], topic: str, callback: Callable[[Any], None]) -> None:
        """It takes whichever of the message types `kinds` is published."""
        self._node, self._kinds, self._name, self._callback = node, kinds, topic, callback
        self.topic: str = node.resolve_topic_name(topic)
        self.has_publisher = False
        self._offer = _Offer(kinds[0], best_effort=False, latched=False)
        self._subscription: Any = None
        self.follow_publishers()

    def follow_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._name)  # which remaps the name itself
        self.has_publisher = bool(publishers)
        offer = _Offer.of(publishers) if publishers else self._offer
        if self._subscription and offer == self._offer:
            return
        self.close()
        self._offer = offer
        qos = QoSProfile(
            depth=5,
            reliability=ReliabilityPolicy.BEST_EFFORT if offer.best_effort else ReliabilityPolicy.RELIABLE,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
        )
        kind = offer.kind if offer.kind in self._kinds else self._kinds[0]
        self._subscription = self._node.create_subscription(message_class(kind), self._name, self._callback, qos)

    def explain_silence(self) -> str:
        if not self.has_publisher:
            return f"nothing publishes {self.topic}; start the camera's driver, or give its topic as a launch argument"
        if self._offer.kind not in self._kinds:
            return f"{self.topic} carries {self._offer.kind}, and not {' or '.join(self._kinds)}"
        if self._offer.best_effort:
            return f"no frame arrives on {self.topic}, whose publisher is best effort. {large_frame_advice()}"
        return f"no frame arrives on {self.topic}, though it has a publisher; check that the camera is streaming"

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
