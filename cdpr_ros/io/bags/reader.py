"""ROS 2 bags, read without ROS."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_typestore

from cdpr_ros.core.errors import InputError, describe


@dataclass(frozen=True)
class Record:
    topic: str
    time_ns: int
    data: bytes  # serialised, as it travels over DDS


class Bag:
    """The topics of an MCAP or SQLite bag that have one of the wanted types."""

    def __init__(self, path: Path, types: Collection[str]) -> None:
        self.path = path
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        if path.suffix == ".bag" and path.is_file():
            raise InputError(f"{path} is a ROS 1 bag; convert it with rosbags-convert")
        try:
            self._reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_JAZZY))
            self._reader.open()
        except (AnyReaderError, ReaderError, OSError) as error:
            raise InputError(f"cannot read the bag {path}: {error}") from error
        self._connections = [connection for connection in self._reader.connections if connection.msgtype in types]
        self.topics = {connection.topic: connection.msgtype for connection in self._connections}
        if not self.topics:
            self.close()
            raise InputError(f"the bag {path} has no topic of type {' or '.join(types)}")

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        try:
            for connection, time_ns, data in self._reader.messages([c for c in self._connections if c.topic in topics]):
                yield Record(connection.topic, time_ns, bytes(data))
        except Exception as error:  # each storage and compression plugin raises its own exception types
            raise InputError(f"the bag {self.path} is damaged: {describe(error)}") from error

    def message(self, record: Record) -> Any:
        try:
            return self._reader.deserialize(record.data, self.topics[record.topic])
        except Exception as error:
            raise InputError(f"a message on {record.topic} is damaged: {describe(error)}") from error

    def count(self, topic: str) -> int:
        return sum(connection.msgcount for connection in self._connections if connection.topic == topic)

    def close(self) -> None:
        self._reader.close()
