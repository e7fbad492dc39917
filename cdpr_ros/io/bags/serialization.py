"""Serializes the node's messages without ROS."""

from __future__ import annotations

from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cdpr_ros.io.messages.topics import CAMERA_INFO, POINT_CLOUD, STATUS

# A pip install has no msg/Status.msg. That format never changes, and a test reads this one through rclpy.
_STATUS_FIELDS = """
std_msgs/Header header
bool has_cloud
string reason
string anchor
float32 anchor_residual_m
float32 anchor_inlier_share
string model
string sensor
float32 polarization_ms
float32 model_ms
float32 geometry_ms
float32 latency_ms
uint64 frames_received
uint64 frames_processed
uint64 frames_skipped
uint64 frames_rejected
"""
_STORE: Any = get_typestore(Stores.ROS2_JAZZY)
_STORE.register(get_types_from_msg(_STATUS_FIELDS, STATUS))


def definition(kind: str) -> str:
    return str(_STORE.generate_msgdef(kind, ros_version=2)[0])


def serialize(kind: str, header: Any, fields: dict[str, Any]) -> bytes:
    types = _STORE.types
    if kind == POINT_CLOUD:
        fields = fields | {"fields": [types["sensor_msgs/msg/PointField"](**each) for each in fields["fields"]]}
    if kind == CAMERA_INFO:
        whole_frame = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        fields = fields | {"d": np.array(fields["d"]), "binning_x": 0, "binning_y": 0, "roi": whole_frame}
    return bytes(_STORE.serialize_cdr(types[kind](header=header, **fields), kind))
