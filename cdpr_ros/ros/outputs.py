"""The node's publishers. An output that nobody subscribes to is not built."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from cdpr_ros.camera import Camera
from cdpr_ros.estimate import Estimate
from cdpr_ros.geometry.cloud import POINT
from cdpr_ros.io.preview import preview

_QUEUE = 2
_MAPS = ("depth", "relative_depth", "normals", "confidence", "transparency", "gate", "aolp", "dolp", "stokes", "image")


def image_message(pixels: np.ndarray, header: Header) -> Image:
    height, width, channels = np.atleast_3d(pixels).shape
    encoding = "rgb8" if pixels.dtype == np.uint8 else f"32FC{channels}"
    message = Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].nbytes)
    return _filled(message, pixels)


def cloud_message(points: np.ndarray, header: Header) -> PointCloud2:
    message = PointCloud2(
        header=header,
        height=points.shape[0],
        width=points.shape[1],
        fields=[
            PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
            for index, name in enumerate(POINT.names or ())
        ],
        point_step=POINT.itemsize,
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
        p=(camera.matrix @ np.eye(3, 4)).ravel(),
    )


def _filled(message: Any, values: np.ndarray) -> Any:
    message.data.frombytes(np.ascontiguousarray(values).view(np.uint8).ravel())  # assigning checks every byte in Python
    return message


_TOPICS: dict[str, tuple[type, Callable[[Estimate], Any], Callable[[Any, Header], Any]]] = {
    "camera_info": (CameraInfo, attrgetter("camera"), info_message),
    "points": (PointCloud2, attrgetter("points"), cloud_message),
    **{name: (Image, attrgetter(name), image_message) for name in _MAPS},
    "preview": (Image, preview, image_message),
}


class Outputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Reliable, because that serves both kinds of subscriber, and RViz asks for it.
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", _QUEUE) for name, (kind, *_) in _TOPICS.items()
        }

    def publish(self, estimate: Estimate, header: Header) -> None:
        for name, (_, read, to_message) in _TOPICS.items():
            publisher = self._publishers[name]
            if publisher.get_subscription_count() and (value := read(estimate)) is not None:
                publisher.publish(to_message(value, header))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
