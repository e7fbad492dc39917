"""ROS 2 bags, read without ROS."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_typestore

from cdpr_ros.core.errors import InputError, describe
from cdpr_ros.core.yaml_files import read_yaml
from cdpr_ros.io.bags.storage import FinishedFile, Record, UnfinishedMcap, open_storage

_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def is_bag(path: Path) -> bool:
    return path.name.endswith((*_SUFFIXES, ".bag")) or (path / "metadata.yaml").exists() or bool(_files_in(path))


class Bag:
    """The topics of an MCAP or SQLite bag that have one of the wanted types.

    The storage files are read directly. `metadata.yaml` is missing or out of date after a crash or a reindex.
    """

    def __init__(self, path: Path, types: Collection[str]) -> None:
        self.path, self._types, self._cleanup = path, get_typestore(Stores.ROS2_JAZZY), ExitStack()
        self.damage: list[str] = []  # what is missing from it
        self.is_incomplete = False  # a whole file of it is left out
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        if path.suffix == ".bag" and path.is_file():
            raise InputError(f"{path} is a ROS 1 bag; convert it with rosbags-convert")
        self._files = [opened for file in self._file_paths() if (opened := self._open(file))]
        self.topics = {topic: kind for file in self._files for topic, kind in file.types.items() if kind in types}
        if not self.topics:
            self.close()
            if self.damage:
                raise InputError(f"cannot read the bag {path}: {'; '.join(self.damage)}")
            raise InputError(f"the bag {path} has no topic of type {' or '.join(types)}")

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        try:
            for file in self._files:
                for record in file.records(self.topics.keys() & set(topics)):
                    if record.data.startswith(zstandard.FRAME_HEADER):  # recorded with --compression-mode message
                        yield Record(record.topic, record.time_ns, zstandard.decompress(record.data))
                    else:
                        yield record
        except Exception as error:  # each storage and compression plugin raises its own exception types
            raise InputError(f"the bag {self.path} is damaged: {describe(error)}") from error

    def message(self, record: Record) -> Any:
        try:
            return self._types.deserialize_cdr(record.data, self.topics[record.topic])
        except Exception as error:
            raise InputError(f"a message on {record.topic} is damaged: {describe(error)}") from error

    def count(self, topic: str) -> int:
        return sum(file.counts[topic] for file in self._files)

    def close(self) -> None:
        self._cleanup.close()

    def _file_paths(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        files = _files_in(self.path)
        try:
            listed = read_yaml(self.path / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
            missing = {_part_name(name) for name in listed} - set(map(_part_name, files))
            self.damage += [f"{name} is missing" for name in sorted(missing)]
            self.is_incomplete = bool(missing)
        except (OSError, ValueError, KeyError, TypeError):
            self.damage.append("it has no readable metadata.yaml, so its last file may be missing")
        return files

    def _open(self, path: Path) -> FinishedFile | UnfinishedMcap | None:
        try:
            file = open_storage(path, self._cleanup)
        except Exception as error:
            advice = "; try the .recover command of sqlite3" if ".db3" in path.suffixes else ""
            self.damage.append(f"{path.name} cannot be read ({describe(error)}){advice}")
            self.is_incomplete = True
            return None
        if isinstance(file, UnfinishedMcap):
            self.damage.append(f"{path.name} is cut short after {file.counts.total()} messages")
        return file


def _part_name(path: str | Path) -> str:
    return Path(path).name.removesuffix(".zstd")


def _files_in(folder: Path) -> list[Path]:
    """In the order of recording, in which part 10 follows part 9. A recorder compresses each part after writing it."""
    files = [path for path in folder.glob("[!.]*") if path.name.endswith(_SUFFIXES)]
    files = [path for path in files if path.with_suffix("") not in files]
    return sorted(files, key=lambda path: [int(number) for number in re.findall(r"\d+", path.name)])
