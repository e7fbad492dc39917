"""The node's subscriptions, and the frame that they add up to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from cdpr_ros.camera import Camera
from cdpr_ros.errors import InputError
from cdpr_ros.frame import DepthReading, Frame, Mosaic
from cdpr_ros.geometry.registration import pose_matrix
from cdpr_ros.io.messages import camera_from_info, depth_m_from_image, mosaic_from_image, stamp_ns
from cdpr_ros.pairing import StampedBuffer
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.subscription import MatchingSubscription
from cdpr_ros.settings import NodeSettings

_MATCH_PERIOD_S = 0.2
_DEPTH_WAIT_S = 0.1


class Inputs:
    """Callbacks only store messages. Decoding happens in `frame`, on the worker's thread."""

    def __init__(self, node: Node, on_image: Callable[[Image], None], calibration: Camera | None) -> None:
        self._node, self._calibration = node, calibration
        # Calibrations are not paired by stamp: some drivers send theirs once, or never stamp it.
        self._info: Any = None
        self._depth_info: Any = None
        self._depths: StampedBuffer[Image] = StampedBuffer()
        self.image = MatchingSubscription(node, Image, "image_raw", on_image)
        self._info_topic = MatchingSubscription(node, CameraInfo, "camera_info", self._keep_info)
        self._depth_topic = MatchingSubscription(node, Image, "anchor/depth", self._keep_depth)
        self._depth_info_topic = MatchingSubscription(node, CameraInfo, "anchor/camera_info", self._keep_depth_info)
        self._subscriptions = (self.image, self._info_topic, self._depth_topic, self._depth_info_topic)
        self._timer = node.create_timer(_MATCH_PERIOD_S, self._follow_publishers, clock=STEADY_CLOCK)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        for subscription in self._subscriptions:
            subscription.close()

    def frame(self, image: Image, settings: NodeSettings) -> tuple[Frame, list[str]]:
        """The frame, and what is wrong with the side inputs that were left out of it."""
        depth, camera, faults = None, None, []
        if settings.anchor in ("auto", "depth"):
            try:
                depth = self._depth_reading(image, settings)
            except InputError as error:
                faults.append(f"{self._depth_topic.topic} is not used: {error}")
        mosaic = mosaic_from_image(image, self._info)
        try:
            camera = self._camera(mosaic)
        except InputError as error:
            faults.append(f"{settings.camera_info_file or self._info_topic.topic} is not used: {error}")
        return Frame(mosaic, camera, depth), faults

    def _camera(self, mosaic: Mosaic) -> Camera | None:
        camera = self._calibration or (camera_from_info(self._info) if self._info else None)
        if camera:
            camera.check_fits(mosaic.size)
        return camera

    def _depth_reading(self, image: Image, settings: NodeSettings) -> DepthReading | None:
        found = self._depths.nearest(stamp_ns(image), _DEPTH_WAIT_S if self._depth_topic.has_publisher else 0)
        if found is None:
            return None
        offset_s, depth = found
        if abs(offset_s) > settings.max_anchor_offset_s:
            raise InputError(
                f"its nearest stamp is {abs(offset_s):.2f} s from the frame's, beyond max_anchor_offset_s; "
                "both drivers must run and stamp with the same clock"
            )
        pose = pose_matrix(settings.depth_pose) if settings.depth_pose else None
        if pose is None and depth.header.frame_id != image.header.frame_id:
            raise InputError(
                f"it is in frame '{depth.header.frame_id}' and the image in '{image.header.frame_id}'; set depth_pose"
            )
        if pose is not None and not self._depth_info:
            raise InputError(f"a separate depth camera needs its calibration on {self._depth_info_topic.topic}")
        return DepthReading(
            depth_m_from_image(depth), camera_from_info(self._depth_info) if self._depth_info else None, pose
        )

    def _keep_info(self, info: CameraInfo) -> None:
        self._info = info

    def _keep_depth_info(self, info: CameraInfo) -> None:
        self._depth_info = info

    def _keep_depth(self, depth: Image) -> None:
        self._depths.add(stamp_ns(depth), depth)

    def _follow_publishers(self) -> None:
        for subscription in self._subscriptions:
            subscription.follow_publishers()
