"""Goes through a bag's frames in order, each with the messages that belong to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import BagSettings
from cdpr_ros.frame import Frame
from cdpr_ros.io.bags.reader import Bag, Record
from cdpr_ros.io.bags.topics import find_topics
from cdpr_ros.io.messages.assembler import Assembler
from cdpr_ros.io.messages.topics import RECORDED_TYPES, TRANSFORMS

_LOOK_AHEAD_NS = 250_000_000  # a frame's depth image and TF may be recorded after it
_MAX_PENDING_FRAMES = 20


@dataclass(frozen=True)
class RecordedFrame:
    time_ns: int
    image: Any  # the first of its messages; None if that is damaged
    frame: Frame | None  # None if it cannot be read
    error: str = ""  # why it cannot be read


class Replay:
    def __init__(self, path: Path, settings: BagSettings) -> None:
        self._bag, self._settings = Bag(path, RECORDED_TYPES), settings
        self.topics = find_topics(self._bag, settings)
        self._decode_errors: set[str] = set()  # on other topics; reported with the next frame
        self._assembler = Assembler(settings, self.topics)

    def __len__(self) -> int:
        return self._bag.count(self.topics.images[0])

    def close(self) -> None:
        self._bag.close()

    def frames(self, on_transforms: Callable[[Record], None] = lambda record: None) -> Iterator[RecordedFrame]:
        topics, pending = self.topics, deque[Record]()
        transforms = [topic for topic, kind in self._bag.topics.items() if kind == TRANSFORMS]
        wanted = {*topics.images, topics.camera_info, topics.depth, topics.depth_info, *transforms}
        for record in self._bag.records(wanted):
            while pending and (
                record.time_ns > pending[0].time_ns + _LOOK_AHEAD_NS or len(pending) > _MAX_PENDING_FRAMES
            ):
                yield self._assemble(pending.popleft())
            if record.topic == topics.images[0]:
                pending.append(record)
            else:
                try:
                    self._store(record, self._bag.message(record))
                except InputError as error:
                    self._decode_errors.add(str(error))
            if record.topic in transforms:
                on_transforms(record)
        yield from map(self._assemble, pending)

    def _store(self, record: Record, message: Any) -> None:
        if record.topic in self.topics.images:
            self._assembler.add_angle_image(record.topic, message)
        elif record.topic == self.topics.depth:
            self._assembler.depth.add(message, record.time_ns)
        elif self._bag.topics[record.topic] == TRANSFORMS:
            self._assembler.transforms.add(message, is_static=record.topic.endswith("tf_static"))
        if record.topic == self.topics.camera_info:
            self._assembler.add_camera_info(message)
        if record.topic == self.topics.depth_info:
            self._assembler.depth.info = message

    def _assemble(self, record: Record) -> RecordedFrame:
        image = None
        try:
            image = self._bag.message(record)
            frame = self._assembler.frame(image, record.time_ns, self._settings, expects_depth=bool(self.topics.depth))
        except InputError as error:
            return RecordedFrame(record.time_ns, image, None, str(error))
        decode_errors, self._decode_errors = sorted(self._decode_errors), set()
        return RecordedFrame(record.time_ns, image, replace(frame, warnings=(*frame.warnings, *decode_errors)))
