"""Writes estimates into a new MCAP bag."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from cdpr_ros.io.messages.outputs import OUTPUT_TYPES

_TYPES = get_typestore(Stores.ROS2_JAZZY)
_UNSET = QosTime(0, 0)
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


class Recorder:
    def __init__(self, path: Path) -> None:
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[str, Any] = {}

    def close(self) -> None:
        self._writer.close()

    def write(self, topic: str, kind: str, time_ns: int, data: bytes | memoryview) -> None:
        if topic not in self._connections:
            qos_profiles = [_LATCHED] if topic.endswith("tf_static") else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=_TYPES, offered_qos_profiles=qos_profiles
            )
        self._writer.write(self._connections[topic], time_ns, data)

    def write_output(self, name: str, time_ns: int, header: Any, fields: dict[str, Any]) -> None:
        types: Any = _TYPES.types
        if name == "points":
            fields = fields | {"fields": [types["sensor_msgs/msg/PointField"](**each) for each in fields["fields"]]}
        if name == "camera_info":
            whole_frame = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
            fields = fields | {"d": np.array(fields["d"]), "binning_x": 0, "binning_y": 0, "roi": whole_frame}
        kind = OUTPUT_TYPES[name]
        self.write(f"/cdpr/{name}", kind, time_ns, _TYPES.serialize_cdr(types[kind](header=header, **fields), kind))
