"""Serializes the node's messages without ROS."""

from __future__ import annotations

from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cdpr_ros.io.messages.topics import OBJECTS, STATUS

# A pip install has no msg folder. A test reads what is written with these definitions through rclpy.
_OBJECT_FIELDS = """
uint16 id
string name
float32 confidence
geometry_msgs/Pose pose
shape_msgs/SolidPrimitive bounds
float32 margin_m
bool is_open
bool is_round
float32[] radii_m
"""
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
_STORE.register(get_types_from_msg(_OBJECT_FIELDS, "cdpr_ros/msg/Object"))
_STORE.register(get_types_from_msg("std_msgs/Header header\nObject[] objects", OBJECTS))


def definition(kind: str) -> str:
    return str(_STORE.generate_msgdef(kind, ros_version=2)[0])


def serialize(kind: str, fields: dict[str, Any]) -> bytes:
    """Nested messages are dicts, and fields that are left out are zero."""
    return bytes(_STORE.serialize_cdr(_value((Nodetype.NAME, kind), fields), kind))


def _value(description: Any, given: Any) -> Any:
    node, detail = description
    if node == Nodetype.NAME:
        fields = _STORE.fielddefs[detail][1]
        return _STORE.types[detail](**{name: _value(inner, (given or {}).get(name)) for name, inner in fields})
    if node == Nodetype.BASE:
        return ("" if detail[0] == "string" else 0) if given is None else given
    element, given = detail[0], () if given is None else given
    return (
        np.asarray(given, element[1][0]) if element[0] == Nodetype.BASE else [_value(element, each) for each in given]
    )
