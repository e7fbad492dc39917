"""Opens one storage file of a bag, also one that its recorder never finished."""

from __future__ import annotations

import math
import shutil
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard
from mcap.exceptions import McapError
from mcap.reader import NonSeekingReader
from rosbags.rosbag2 import Reader, ReaderError

_BLOCK = 4096


@dataclass(frozen=True)
class Record:
    topic: str
    time_ns: int
    data: bytes  # serialised, as it travels over DDS


class FinishedFile:
    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self._reader = cleanup.enter_context(Reader(path))
        self.types = {connection.topic: connection.msgtype for connection in self._reader.connections}
        self.counts = Counter[str]()
        for connection in self._reader.connections:
            self.counts[connection.topic] += connection.msgcount

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if connections := [each for each in self._reader.connections if each.topic in topics]:
            for connection, time_ns, data in self._reader.messages(connections):
                yield Record(connection.topic, time_ns, bytes(data))


class UnfinishedMcap:
    """It has no index, so it is read from the start to its last whole message."""

    def __init__(self, path: Path) -> None:
        self._path, self.types, self.counts = path, dict[str, str](), Counter[str]()
        with suppress(McapError, struct.error, zstandard.ZstdError, RuntimeError):  # the last is from lz4
            for kind, record in self._messages(_written_length(path)):
                self.types[record.topic] = kind
                self.counts[record.topic] += 1

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if any(self.counts[topic] for topic in topics):
            yield from (
                record for _, record in islice(self._messages(math.inf), self.counts.total()) if record.topic in topics
            )

    def _messages(self, length: float) -> Iterator[tuple[str, Record]]:
        with self._path.open("rb") as file:
            for schema, channel, message in NonSeekingReader(file).iter_messages(log_time_order=False):
                if file.tell() > length:
                    return
                yield schema.name if schema else "", Record(channel.topic, message.log_time, message.data)


def _written_length(path: Path) -> int:
    """A power cut can leave zeros in place of a file's last blocks."""
    end = path.stat().st_size
    with path.open("rb") as file:
        while end >= _BLOCK and file.seek(end - _BLOCK) >= 0 and file.read(_BLOCK) == bytes(_BLOCK):
            end -= _BLOCK
    return end if end == path.stat().st_size else end - _BLOCK


def open_storage(path: Path, cleanup: ExitStack) -> FinishedFile | UnfinishedMcap:
    """`cleanup` closes the file and removes any temporary copy. The user's own files are never changed."""
    log = path.with_name(f"{path.name}-wal")  # where a killed SQLite recorder has left its last messages
    if path.suffix == ".zstd":
        unpacked = Path(cleanup.enter_context(TemporaryDirectory()), path.stem)
        with path.open("rb") as source, unpacked.open("wb") as target:
            zstandard.ZstdDecompressor().copy_stream(source, target)
        path = unpacked
    elif log.exists() and log.stat().st_size:
        folder = cleanup.enter_context(TemporaryDirectory())
        path, _ = (Path(shutil.copyfile(each, Path(folder, each.name))) for each in (path, log))
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint")
    elif path.suffix == ".db3":  # rosbags puts the path into a URI, where # or % would change it
        link = Path(cleanup.enter_context(TemporaryDirectory()), "bag.db3")
        link.symlink_to(path.resolve())
        path = link
    try:
        return FinishedFile(path, cleanup)
    except ReaderError:
        if path.suffix != ".mcap":
            raise
        return UnfinishedMcap(path)
