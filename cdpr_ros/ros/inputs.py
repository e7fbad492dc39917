"""The node's subscriptions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.node import Node

from cdpr_ros.core.settings import NodeSettings
from cdpr_ros.frame import Frame
from cdpr_ros.io.messages.assembler import Assembler
from cdpr_ros.io.messages.topics import CAMERA_INFO, COMPRESSED_IMAGE, DISPARITY, IMAGE, Topics, angle_topics
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.subscription import MatchingSubscription
from cdpr_ros.ros.transforms import TransformListener

_MATCH_PERIOD_S = 0.2
_TOPICS = ("image_raw", "camera_info", "anchor/depth", "anchor/camera_info")


class Inputs:
    """Callbacks only store messages. Decoding happens in `frame`, on the worker's thread."""

    def __init__(self, node: Node, on_image: Callable[[Any], None], settings: Callable[[], NodeSettings]) -> None:
        self._node, self._settings = node, settings
        image_topic, *other_topics = map(node.resolve_topic_name, _TOPICS)
        has_angle_topics = settings().raw_form == "topics"
        topics = Topics(angle_topics(image_topic) if has_angle_topics else [image_topic], *other_topics)
        self._assembler = assembler = Assembler(settings(), topics, is_live=True)
        self._transforms = TransformListener(node, assembler.transforms)
        # Whoever names a depth topic counts on that camera, even if it never starts.
        self._depth_is_remapped = topics.depth != node.resolve_topic_name("anchor/depth", only_expand=True)
        callbacks = {topics.images[0] if has_angle_topics else "image_raw": on_image}
        callbacks |= {topic: partial(assembler.add_angle_image, topic) for topic in topics.images[1:]}
        self._images = [
            MatchingSubscription(node, [IMAGE, COMPRESSED_IMAGE], topic, receive)
            for topic, receive in callbacks.items()
        ]
        self._depth = MatchingSubscription(node, [IMAGE, COMPRESSED_IMAGE, DISPARITY], "anchor/depth", self._on_depth)
        self._subscriptions = (
            *self._images,
            self._depth,
            MatchingSubscription(node, [CAMERA_INFO], "camera_info", assembler.add_camera_info),
            MatchingSubscription(node, [CAMERA_INFO], "anchor/camera_info", self._on_depth_info),
        )
        self._timer = node.create_timer(_MATCH_PERIOD_S, self._match_publishers, clock=STEADY_CLOCK)

    @property
    def image(self) -> MatchingSubscription:
        """The image subscription to diagnose. With four angle topics, one without a publisher is preferred."""
        return min(self._images, key=lambda subscription: subscription.has_publisher)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._transforms.close()
        for subscription in self._subscriptions:
            subscription.close()

    def frame(self, image: Any, arrival_ns: int, settings: NodeSettings) -> Frame:
        expects_depth = self._depth.has_publisher or self._depth_is_remapped
        frame = self._assembler.frame(image, arrival_ns, settings, expects_depth)
        if "depth" in frame.failed_anchors and not (self._assembler.depth.has_received and self._depth.has_publisher):
            return replace(frame, failed_anchors={**frame.failed_anchors, "depth": self._depth.explain_silence()})
        return frame

    def _on_depth(self, depth: Any) -> None:
        self._assembler.depth.add(depth, self._node.get_clock().now().nanoseconds)

    def _on_depth_info(self, info: Any) -> None:
        self._assembler.depth.info = info

    def _match_publishers(self) -> None:
        for subscription in self._subscriptions:
            subscription.match_publishers()
        settings = self._settings()
        if settings.table_frame or settings.pose_frame or self._depth.has_publisher:
            self._transforms.listen()
