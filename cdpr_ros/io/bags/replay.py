"""Goes through a bag's frames in order, each with the messages that belong to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import RecordingSettings
from cdpr_ros.frame import Frame
from cdpr_ros.io.bags.reader import Bag
from cdpr_ros.io.bags.storage import Record
from cdpr_ros.io.bags.topics import find_topics
from cdpr_ros.io.messages.assembler import Assembler
from cdpr_ros.io.messages.topics import RECORDED_TYPES, TRANSFORMS, is_static_tf
from cdpr_ros.io.messages.transforms import LONGEST_WAIT_S

_LOOK_AHEAD_NS = 250_000_000  # a frame's depth image may be recorded after it
_MAX_PENDING_FRAMES = 20


@dataclass(frozen=True)
class RecordedFrame:
    time_ns: int
    image: Any  # the first of its messages; None if that is damaged
    frame: Frame | None  # None if it cannot be read
    error: str = ""  # why it cannot be read


class Replay:
    def __init__(self, path: Path, settings: RecordingSettings) -> None:
        self._bag, self._settings = Bag(path, RECORDED_TYPES), settings
        self.topics, self.damage = find_topics(self._bag, settings), self._bag.damage
        self.is_incomplete = self._bag.is_incomplete
        self._decode_errors: set[str] = set()  # on other topics; reported with the next frame
        self._assembler = Assembler(settings, self.topics)

    def __len__(self) -> int:
        return self._bag.count(self.topics.images[0])

    def close(self) -> None:
        self._bag.close()

    def frames(self, on_transforms: Callable[[Record], None] = lambda record: None) -> Iterator[RecordedFrame]:
        """`on_transforms` is given every TF record, in the order of time with the frames."""
        topics = [topic for topic, kind in self._bag.topics.items() if kind == TRANSFORMS]
        # A static link may be recorded late. Its first value holds from the start.
        for static in reversed(list(self._bag.records(list(filter(is_static_tf, topics))))):
            self._store(static)
        transforms = self._bag.records(topics)
        ahead = deque[Record]()  # TF is read further ahead than the images, since it may come at a low rate
        for image in self._images():
            while not (ahead and ahead[-1].time_ns > image.time_ns + LONGEST_WAIT_S * 1e9):
                if not (record := next(transforms, None)):
                    break
                self._store(record)
                ahead.append(record)
            while ahead and ahead[0].time_ns <= image.time_ns:
                on_transforms(ahead.popleft())
            yield self._assemble(image)
        for record in chain(ahead, transforms):
            on_transforms(record)

    def _images(self) -> Iterator[Record]:
        """The raw images, each after the other messages around it have been stored."""
        topics, pending = self.topics, deque[Record]()
        for record in self._bag.records({*topics.images, topics.camera_info, topics.depth, topics.depth_info}):
            while pending and (
                record.time_ns > pending[0].time_ns + _LOOK_AHEAD_NS or len(pending) > _MAX_PENDING_FRAMES
            ):
                yield pending.popleft()
            if record.topic == topics.images[0]:
                pending.append(record)
            else:
                self._store(record)
        yield from pending

    def _store(self, record: Record) -> None:
        try:
            message = self._bag.message(record)
        except InputError as error:
            self._decode_errors.add(str(error))
            return
        if record.topic in self.topics.images:
            self._assembler.add_angle_image(record.topic, message)
        elif record.topic == self.topics.depth:
            self._assembler.depth.add(message, record.time_ns)
        elif self._bag.topics[record.topic] == TRANSFORMS:
            self._assembler.transforms.add(message, is_static=is_static_tf(record.topic))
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
