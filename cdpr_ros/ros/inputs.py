"""The node's subscriptions, and the frame that they add up to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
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
from cdpr_ros.ros.transforms import Transforms
from cdpr_ros.settings import NodeSettings

Part = TypeVar("Part")

_MATCH_PERIOD_S = 0.2
_DEPTH_WAIT_S = 0.1


class Inputs:
    """Callbacks only store messages. Decoding happens in `frame`, on the worker's thread."""

    def __init__(
        self,
        node: Node,
        on_image: Callable[[Image], None],
        calibration: Camera | None,
        settings: Callable[[], NodeSettings],
    ) -> None:
        self._node, self._calibration, self._settings = node, calibration, settings
        # Calibrations are not paired by stamp: some drivers send theirs once, or never stamp it.
        self._info: Any = None
        self._depth_info: Any = None
        self._depths: StampedBuffer[Image] = StampedBuffer()
        self._transforms = Transforms(node)
        self.image = MatchingSubscription(node, Image, "image_raw", on_image)
        self._info_topic = MatchingSubscription(node, CameraInfo, "camera_info", self._keep_info)
        self._depth_topic = MatchingSubscription(node, Image, "anchor/depth", self._keep_depth)
        self._depth_info_topic = MatchingSubscription(node, CameraInfo, "anchor/camera_info", self._keep_depth_info)
        self._subscriptions = (self.image, self._info_topic, self._depth_topic, self._depth_info_topic)
        self._timer = node.create_timer(_MATCH_PERIOD_S, self._follow_publishers, clock=STEADY_CLOCK)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._transforms.close()
        for subscription in self._subscriptions:
            subscription.close()

    def frame(self, image: Image, settings: NodeSettings) -> tuple[Frame, list[str]]:
        """The frame, and what is wrong with the side inputs that were left out of it."""
        faults: list[str] = []

        def optional(source: str, read: Callable[[], Part]) -> Part | None:
            try:
                return read()
            except InputError as error:
                faults.append(f"{source} is not used: {error}")
                return None

        depth = optional(self._depth_topic.topic, lambda: self._depth_reading(image, settings))
        plane = optional("table_frame", lambda: self._table_plane(image, settings))
        mosaic = mosaic_from_image(image, self._info)  # last, so that a CameraInfo sent with the image is here
        camera = optional(settings.camera_info_file or self._info_topic.topic, lambda: self._camera(mosaic))
        return Frame(mosaic, camera, depth, plane or ()), faults

    def _camera(self, mosaic: Mosaic) -> Camera | None:
        camera = self._calibration or (camera_from_info(self._info) if self._info else None)
        if camera:
            camera.check_fits(mosaic.size)
        return camera

    def _table_plane(self, image: Image, settings: NodeSettings) -> tuple[float, ...]:
        if not settings.table_frame:
            return ()
        pose = self._transforms.pose(settings.table_frame, image.header)
        return tuple(np.linalg.inv(pose)[2].tolist())  # the row that gives a point's height above the table

    def _depth_reading(self, image: Image, settings: NodeSettings) -> DepthReading | None:
        if settings.anchor not in ("auto", "depth"):
            return None
        found = self._depths.nearest(stamp_ns(image), _DEPTH_WAIT_S if self._depth_topic.has_publisher else 0)
        if found is None and self._depth_topic.has_publisher:
            raise InputError(self._depth_topic.explain_silence())
        if found is None:
            return None
        offset_s, depth = found
        if abs(offset_s) > settings.max_anchor_offset_s:
            raise InputError(
                f"its nearest stamp is {abs(offset_s):.2f} s from the frame's, beyond max_anchor_offset_s; "
                "both drivers must run and stamp with the same clock"
            )
        pose = self._depth_pose(depth.header.frame_id, image, settings)
        if pose is not None and not self._depth_info:
            raise InputError(f"a separate depth camera needs its calibration on {self._depth_info_topic.topic}")
        camera = camera_from_info(self._depth_info, of_depth=True) if self._depth_info else None
        return DepthReading(depth_m_from_image(depth), camera, pose)

    def _depth_pose(self, frame_id: str, image: Image, settings: NodeSettings) -> np.ndarray | None:
        if settings.depth_pose:
            return pose_matrix(settings.depth_pose)
        if frame_id == image.header.frame_id:
            return None
        try:
            return self._transforms.pose(frame_id, image.header)
        except InputError as error:
            raise InputError(
                f"it is in frame '{frame_id}' and the image in '{image.header.frame_id}'; "
                f"link the two in TF, or set depth_pose ({error})"
            ) from None

    def _keep_info(self, info: CameraInfo) -> None:
        self._info = info

    def _keep_depth_info(self, info: CameraInfo) -> None:
        self._depth_info = info

    def _keep_depth(self, depth: Image) -> None:
        self._depths.add(stamp_ns(depth), depth)

    def _follow_publishers(self) -> None:
        for subscription in self._subscriptions:
            subscription.follow_publishers()
        settings = self._settings()
        if settings.table_frame or (self._depth_topic.has_publisher and not settings.depth_pose):
            self._transforms.listen()
