"""The fields of each output message, for rclpy and for rosbags alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.geometry.cloud import positions_and_normals
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.io.messages.decoding import stamp_ns
from cdpr_ros.io.messages.objects import OBJECT_FIELDS, Fields
from cdpr_ros.io.messages.topics import CAMERA_INFO, DETECTIONS, IMAGE, MARKERS, OBJECTS, POINT_CLOUD
from cdpr_ros.pipeline.estimate import MAPS, Estimate
from cdpr_ros.pipeline.preview import preview

OUTPUT_TYPES = {"camera_info": CAMERA_INFO, "points": POINT_CLOUD}
OUTPUT_TYPES |= {"objects": OBJECTS, "markers": MARKERS, "detections": DETECTIONS}
OUTPUT_TYPES |= dict.fromkeys([*MAPS, "instances", "exposure", "stokes", "image", "transmission", "preview"], IMAGE)
_FLOAT32 = 7  # PointField's code


def header_fields(time_ns: int, frame_id: str) -> Fields:
    return {"stamp": {"sec": time_ns // 10**9, "nanosec": time_ns % 10**9}, "frame_id": frame_id}


def header_of(image: Any) -> Fields:
    return header_fields(stamp_ns(image), image.header.frame_id)


def output_fields(topic: str, estimate: Estimate, header: Fields, settings: StreamSettings) -> Fields | None:
    """The message's fields, with nested messages as dicts, or None if the topic has no data."""
    if not (fields_of := OBJECT_FIELDS.get(OUTPUT_TYPES[topic])):
        fields = _map_fields(topic, estimate, settings)
        return fields and fields | {"header": header}
    objects, pose = estimate.objects, estimate.observation.frame.pose
    if objects is None:
        return None
    if not settings.pose_frame:
        return fields_of(objects, header)
    if pose is None:
        return None
    return fields_of([each.transformed(pose) for each in objects], header | {"frame_id": settings.pose_frame})


def _map_fields(topic: str, estimate: Estimate, settings: StreamSettings) -> Fields | None:
    if topic == "camera_info":
        return info_fields(estimate.camera) if estimate.camera else None
    values = preview(estimate) if topic == "preview" else getattr(estimate, topic)
    if values is None:
        return None
    if topic == "points":
        return cloud_fields(values, settings)
    if topic == "depth" and settings.depth_encoding == "16UC1":
        values = depth_as_uint16(values, units_per_metre=1000)
    channels = np.atleast_3d(values).shape[2]
    encodings = {"uint8": "rgb8" if channels == 3 else "mono8", "uint16": "16UC1", "float32": f"32FC{channels}"}
    return image_fields(values, encodings[values.dtype.name])


def image_fields(pixels: np.ndarray, encoding: str) -> Fields:
    return _grid(pixels) | {"encoding": encoding, "step": pixels[0].nbytes, "is_bigendian": 0}


def cloud_fields(points: np.ndarray, settings: StreamSettings) -> Fields:
    points = points if settings.cloud_fields == "all" else positions_and_normals(points)
    names = points.dtype.names or ()
    return _grid(points) | {
        "fields": [{"name": name, "offset": 4 * i, "datatype": _FLOAT32, "count": 1} for i, name in enumerate(names)],
        "point_step": points.dtype.itemsize,
        "row_step": points[0].nbytes,
        "is_dense": False,
        "is_bigendian": False,
    }


def _grid(values: np.ndarray) -> Fields:
    data = np.ascontiguousarray(values).view(np.uint8).ravel()
    return {"height": values.shape[0], "width": values.shape[1], "data": data}


def info_fields(camera: Camera) -> Fields:
    """K equals P and nothing is distorted, so every consumer gets the same back-projection."""
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": camera.matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": camera.projection.ravel(),
    }
