"""Goes through a bag's frames in order, each with the messages that belong to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cdpr_ros.errors import InputError
from cdpr_ros.frame import Frame
from cdpr_ros.io.assembly import Assembler, override_header
from cdpr_ros.io.bags import Bag, Record
from cdpr_ros.io.messages import stamp_ns
from cdpr_ros.io.topics import RECORDED_TYPES, TRANSFORMS
from cdpr_ros.offline.topics import find_topics
from cdpr_ros.offline.transforms import RecordedTransforms
from cdpr_ros.pairing import StampedBuffer
from cdpr_ros.settings import BagSettings

_LOOK_AHEAD_NS = 250_000_000  # a frame's depth image and TF may be recorded after it
_MOST_WAITING = 20


@dataclass(frozen=True)
class RecordedFrame:
    time_ns: int
    image: Any  # the first of its messages; None if that is damaged
    frame: Frame | None  # None if it cannot be read
    faults: list[str]


class Replay:
    def __init__(self, path: Path, settings: BagSettings) -> None:
        self._bag, self._settings = Bag(path, RECORDED_TYPES), settings
        self.topics = topics = find_topics(self._bag, settings)
        self._damage: set[str] = set()  # of other topics, to report with the next frame
        self._transforms = RecordedTransforms()
        names = {
            "camera_info": topics.camera_info,
            "anchor/depth": topics.depth,
            "anchor/camera_info": topics.depth_info,
        }
        self._assembler = Assembler(settings, self._transforms.pose, names)
        self._other_angles: dict[str, StampedBuffer[Any]] = {topic: StampedBuffer() for topic in topics.images[1:]}

    def __len__(self) -> int:
        return self._bag.count(self.topics.images[0])

    def close(self) -> None:
        self._bag.close()

    def frames(self, on_transforms: Callable[[Record], None] = lambda record: None) -> Iterator[RecordedFrame]:
        topics, waiting = self.topics, deque[Record]()
        transforms = [topic for topic, kind in self._bag.topics.items() if kind == TRANSFORMS]
        wanted = {*topics.images, topics.camera_info, topics.depth, topics.depth_info, *transforms}
        for record in self._bag.records(wanted):
            while waiting and (record.time_ns > waiting[0].time_ns + _LOOK_AHEAD_NS or len(waiting) > _MOST_WAITING):
                yield self._assembled(waiting.popleft())
            if record.topic == topics.images[0]:
                waiting.append(record)
            else:
                try:
                    self._keep(record, self._bag.message(record))
                except InputError as error:
                    self._damage.add(str(error))
            if record.topic in transforms:
                on_transforms(record)
        yield from map(self._assembled, waiting)

    def _keep(self, record: Record, message: Any) -> None:
        if record.topic in self._other_angles:
            self._other_angles[record.topic].add(stamp_ns(message), message)
        elif record.topic == self.topics.depth:
            self._assembler.keep_depth(message)
        elif self._bag.topics[record.topic] == TRANSFORMS:
            self._transforms.keep(message, is_static=record.topic.endswith("tf_static"))
        if record.topic == self.topics.camera_info:
            self._assembler.keep_info(message)
        if record.topic == self.topics.depth_info:
            self._assembler.keep_depth_info(message)

    def _assembled(self, record: Record) -> RecordedFrame:
        image = None
        try:
            image = self._bag.message(record)
            images = [image, *(self._same_stamp(topic, stamp_ns(image)) for topic in self._other_angles)]
            override_header(image.header, self._settings, record.time_ns)
            frame, faults = self._assembler.frame(images, self._settings)
            damage, self._damage = sorted(self._damage), set()
            return RecordedFrame(record.time_ns, image, frame, faults + damage)
        except InputError as error:
            return RecordedFrame(record.time_ns, image, None, [str(error)])

    def _same_stamp(self, topic: str, time_ns: int) -> Any:
        found = self._other_angles[topic].nearest(time_ns)
        if not found or found[0]:
            raise InputError(f"{topic} has no image with the same stamp")
        return found[1]
