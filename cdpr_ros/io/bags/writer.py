"""Writes a new MCAP bag that can be read after every frame, so that a killed run keeps what it had finished."""

from __future__ import annotations

import struct
from collections import Counter
from pathlib import Path

import yaml
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from cdpr_ros.core.writing import atomically
from cdpr_ros.io.bags.serialization import definition
from cdpr_ros.io.bags.storage import Record
from cdpr_ros.io.messages.topics import is_static_tf

# The records that end an MCAP file without an index: data end and footer.
_ENDING = struct.pack("<BQIBQQQI", 0x0F, 4, 0, 0x02, 20, 0, 0, 0) + MCAP0_MAGIC
_NEVER = {"sec": 0, "nsec": 0}
_LATCHED = yaml.safe_dump(
    [
        {"history": 1, "depth": 1, "reliability": 1, "durability": 1, "liveliness": 1}
        | {name: dict(_NEVER) for name in ("deadline", "lifespan", "liveliness_lease_duration")}
        | {"avoid_ros_namespace_conventions": False}
    ]
)


class Recorder:
    """Records must be written in the order of their times."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._path = folder / f"{folder.name}.mcap"
        self._file = self._path.open("xb")
        self._writer = Writer(self._file, compression=CompressionType.NONE, enable_crcs=False)
        self._writer.start(profile="ros2")
        self._channels: dict[str, tuple[int, str]] = {}  # the id and the type of each topic
        self._counts = Counter[str]()
        self._start_ns = self._end_ns = self._committed_bytes = 0
        self.commit()

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        """Adds the index. After an error, such as a full disk, it goes back to the last commit instead."""
        is_indexed = False
        try:
            with self._file:
                if not error_type:
                    self.commit()
                    self._writer.finish()
            is_indexed = not error_type
        finally:
            if not is_indexed:
                with self._path.open("r+b") as file:
                    file.truncate(file.seek(self._committed_bytes) + len(_ENDING))
                    file.write(_ENDING)

    def write(self, record: Record, kind: str) -> None:
        if record.topic not in self._channels:
            schema = self._writer.register_schema(kind, "ros2msg", definition(kind).encode())
            qos = {"offered_qos_profiles": _qos(record.topic)}
            self._channels[record.topic] = self._writer.register_channel(record.topic, "cdr", schema, qos), kind
        self._writer.add_message(self._channels[record.topic][0], record.time_ns, record.data, record.time_ns)
        self._start_ns, self._end_ns = self._start_ns if self._counts else record.time_ns, record.time_ns
        self._counts[record.topic] += 1

    def commit(self) -> None:
        """Ends the file for now. The next record overwrites that ending."""
        self._writer.flush()
        end = self._file.tell()
        self._file.write(_ENDING)
        self._file.seek(end)
        with atomically(self._path.with_name("metadata.yaml")) as path:
            path.write_text(yaml.safe_dump({"rosbag2_bagfile_information": self._metadata()}))
        self._committed_bytes = end

    def _metadata(self) -> dict[str, object]:
        def totals() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": self._start_ns},
                "duration": {"nanoseconds": self._end_ns - self._start_ns},
                "message_count": self._counts.total(),
            }

        topics = [
            {"name": topic, "type": kind, "serialization_format": "cdr", "offered_qos_profiles": _qos(topic)}
            for topic, (_, kind) in self._channels.items()
        ]
        return totals() | {
            "version": 5,  # Humble's, which later distributions read too
            "storage_identifier": "mcap",
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [totals() | {"path": self._path.name}],
            "topics_with_message_count": [
                {"topic_metadata": topic, "message_count": self._counts[topic["name"]]} for topic in topics
            ],
        }


def _qos(topic: str) -> str:
    return _LATCHED if is_static_tf(topic) else ""
