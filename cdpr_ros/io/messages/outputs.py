"""The fields of each output message, for rclpy and for rosbags alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.geometry.cloud import positions_and_normals
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.io.files.results import MAPS
from cdpr_ros.io.messages.topics import CAMERA_INFO, IMAGE, POINT_CLOUD
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.preview import preview

OUTPUT_TYPES = {"camera_info": CAMERA_INFO, "points": POINT_CLOUD} | dict.fromkeys(
    [*MAPS, "exposure", "stokes", "image", "transmission", "preview"], IMAGE
)
_FLOAT32 = 7  # PointField's code


def output_fields(topic: str, estimate: Estimate, settings: StreamSettings) -> dict[str, Any] | None:
    """The message's fields except the header, or None if the topic has no data. A cloud's `fields` are dicts."""
    if topic == "camera_info":
        return _info_fields(estimate.camera) if estimate.camera else None
    values = preview(estimate) if topic == "preview" else getattr(estimate, topic)
    if values is None:
        return None
    if topic == "points":
        return _cloud_fields(values if settings.cloud_fields == "all" else positions_and_normals(values))
    if topic == "depth" and settings.depth_encoding == "16UC1":
        values = depth_as_uint16(values, units_per_metre=1000)
    channels = np.atleast_3d(values).shape[2]
    encodings = {"uint8": "rgb8" if channels == 3 else "mono8", "uint16": "16UC1", "float32": f"32FC{channels}"}
    return _grid(values) | {"encoding": encodings[values.dtype.name], "step": values[0].nbytes, "is_bigendian": 0}


def _cloud_fields(points: np.ndarray) -> dict[str, Any]:
    names = points.dtype.names or ()
    return _grid(points) | {
        "fields": [{"name": name, "offset": 4 * i, "datatype": _FLOAT32, "count": 1} for i, name in enumerate(names)],
        "point_step": points.dtype.itemsize,
        "row_step": points[0].nbytes,
        "is_dense": False,
        "is_bigendian": False,
    }


def _grid(values: np.ndarray) -> dict[str, Any]:
    data = np.ascontiguousarray(values).view(np.uint8).ravel()
    return {"height": values.shape[0], "width": values.shape[1], "data": data}


def _info_fields(camera: Camera) -> dict[str, Any]:
    """K equals P and nothing is distorted, so every consumer gets the same back-projection."""
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": [0.0] * 5,
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": camera.projection.ravel(),
    }
