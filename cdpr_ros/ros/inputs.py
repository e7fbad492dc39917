"""The node's subscriptions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node

from cdpr_ros.errors import SettingError
from cdpr_ros.frame import Frame
from cdpr_ros.io.assembly import Assembler, override_header
from cdpr_ros.io.topics import CAMERA_INFO, COMPRESSED_IMAGE, DISPARITY, IMAGE, angle_topics
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.subscription import MatchingSubscription
from cdpr_ros.ros.transforms import Transforms
from cdpr_ros.settings import NodeSettings

_MATCH_PERIOD_S = 0.2
_DEPTH_WAIT_S = 0.1
_SIDE_TOPICS = ("camera_info", "anchor/depth", "anchor/camera_info")


class Inputs:
    """Callbacks only store messages. Decoding happens in `frame`, on the worker's thread."""

    def __init__(
        self, node: Node, on_images: Callable[[Sequence[Any]], None], settings: Callable[[], NodeSettings]
    ) -> None:
        self._node, self._on_images, self._settings = node, on_images, settings
        self._transforms = Transforms(node)
        names = {topic: node.resolve_topic_name(topic) for topic in _SIDE_TOPICS}
        self._assembler = assembler = Assembler(settings(), self._transforms.pose, names)
        self._has_had_depth = False
        if settings().raw_form == "topics":
            callbacks = _synchronised(angle_topics(node.resolve_topic_name("image_raw")), self._receive)
        else:
            callbacks = {"image_raw": self._receive}
        self._images = [
            MatchingSubscription(node, [IMAGE, COMPRESSED_IMAGE], topic, receive)
            for topic, receive in callbacks.items()
        ]
        self._depth = MatchingSubscription(node, [IMAGE, DISPARITY], "anchor/depth", self._keep_depth)
        self._subscriptions = (
            *self._images,
            self._depth,
            MatchingSubscription(node, [CAMERA_INFO], "camera_info", assembler.keep_info),
            MatchingSubscription(node, [CAMERA_INFO], "anchor/camera_info", assembler.keep_depth_info),
        )
        self._timer = node.create_timer(_MATCH_PERIOD_S, self._follow_publishers, clock=STEADY_CLOCK)

    @property
    def image(self) -> MatchingSubscription:
        """Of four, the one that is most likely at fault."""
        return min(self._images, key=lambda subscription: subscription.has_publisher)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._transforms.close()
        for subscription in self._subscriptions:
            subscription.close()

    def frame(self, images: Sequence[Any], settings: NodeSettings) -> tuple[Frame, list[str]]:
        expects_depth = self._depth.has_publisher and settings.anchor in ("auto", "depth")
        frame, faults = self._assembler.frame(images, settings, _DEPTH_WAIT_S * expects_depth)
        return frame, [*faults, self._depth.explain_silence()] if expects_depth and not self._has_had_depth else faults

    def _receive(self, *images: Any) -> None:
        override_header(images[0].header, self._settings(), self._node.get_clock().now().nanoseconds)
        self._on_images(images)

    def _keep_depth(self, depth: Any) -> None:
        self._has_had_depth = True
        self._assembler.keep_depth(depth)

    def _follow_publishers(self) -> None:
        for subscription in self._subscriptions:
            subscription.follow_publishers()
        settings = self._settings()
        if settings.table_frame or (self._depth.has_publisher and not settings.depth_pose):
            self._transforms.listen()


def _synchronised(topics: list[str], on_set: Callable[..., None]) -> dict[str, Callable[[Any], None]]:
    """A callback for each topic. Messages with equal stamps reach `on_set` together."""
    try:
        from message_filters import SimpleFilter, TimeSynchronizer
    except ModuleNotFoundError:
        raise SettingError("raw_form topics needs the ROS package message_filters") from None
    filters = [SimpleFilter() for _ in topics]
    synchroniser = TimeSynchronizer(filters, queue_size=5)
    synchroniser.registerCallback(on_set)
    return {topic: source.signalMessage for topic, source in zip(topics, filters, strict=True)}
