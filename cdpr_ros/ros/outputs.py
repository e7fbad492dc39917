"""The node's publishers. An output that nobody subscribes to is not built."""

from __future__ import annotations

from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from cdpr_ros.camera import Camera
from cdpr_ros.estimate import Estimate
from cdpr_ros.geometry.cloud import positions_and_normals
from cdpr_ros.io.images import depth_as_uint16
from cdpr_ros.io.preview import preview
from cdpr_ros.settings import NodeSettings

_QUEUE = 2
_MAPS = ("depth", "relative_depth", "normals", "confidence", "transparency", "gate", "aolp", "dolp", "stokes", "image")


def image_message(pixels: np.ndarray, header: Header) -> Image:
    height, width, channels = np.atleast_3d(pixels).shape
    encoding = {"uint8": "rgb8", "uint16": "16UC1", "float32": f"32FC{channels}"}[pixels.dtype.name]
    message = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes)
    return _filled(message, pixels)


def cloud_message(points: np.ndarray, header: Header) -> PointCloud2:
    message = PointCloud2(
        header=header,
        height=points.shape[0],
        width=points.shape[1],
        fields=[
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate(points.dtype.names or ())
        ],
        point_step=points.dtype.itemsize,
        row_step=points[0].nbytes,
        is_dense=False,
    )
    return _filled(message, points)


def info_message(camera: Camera, header: Header) -> CameraInfo:
    """K equals P and nothing is distorted, so every consumer back-projects alike."""
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=[0.0] * 5,
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=camera.projection.ravel(),
    )


def _filled(message: Any, values: np.ndarray) -> Any:
    message.data.frombytes(np.ascontiguousarray(values).view(np.uint8).ravel())  # assigning checks every byte in Python
    return message


_TYPES = {"camera_info": CameraInfo, "points": PointCloud2} | dict.fromkeys([*_MAPS, "preview"], Image)


def build_message(topic: str, estimate: Estimate, header: Header, settings: NodeSettings) -> Any:
    """None where the estimate has nothing for the topic."""
    if topic == "camera_info":
        return info_message(estimate.camera, header) if estimate.camera else None
    values = preview(estimate) if topic == "preview" else getattr(estimate, topic)
    if values is None:
        return None
    if topic == "points":
        return cloud_message(values if settings.cloud_fields == "all" else positions_and_normals(values), header)
    if topic == "depth" and settings.depth_encoding == "16UC1":
        values = depth_as_uint16(values, units_per_metre=1000)
    return image_message(values, header)


class Outputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Reliable, because that serves both kinds of subscriber, and RViz asks for it.
        self._publishers = {topic: node.create_publisher(kind, f"~/{topic}", _QUEUE) for topic, kind in _TYPES.items()}

    def publish(self, estimate: Estimate, header: Header, settings: NodeSettings) -> None:
        for topic, publisher in self._publishers.items():
            if publisher.get_subscription_count() and (message := build_message(topic, estimate, header, settings)):
                publisher.publish(message)

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
