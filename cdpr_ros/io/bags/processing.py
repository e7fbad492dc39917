"""Runs every frame of a bag through an estimator, or exports it as a frame folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

from tqdm import tqdm

from cdpr_ros.core.errors import CdprError, InputError, describe, without_numbers
from cdpr_ros.core.settings import BagSettings
from cdpr_ros.io.bags.replay import RecordedFrame, Replay
from cdpr_ros.io.bags.serialization import serialize
from cdpr_ros.io.bags.storage import Record
from cdpr_ros.io.bags.writer import Recorder
from cdpr_ros.io.files.frame_export import export_frame
from cdpr_ros.io.messages.outputs import OUTPUT_TYPES, header_of, output_fields
from cdpr_ros.io.messages.status import FRAME_COUNTS, processed_status, rejected_status
from cdpr_ros.io.messages.topics import DETECTIONS, MARKERS, STATUS, TRANSFORMS
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.pipeline.stream import Stream

# The other messages about objects differ between ROS distributions, so that a bag of them would not play everywhere.
RECORDABLE_TYPES = {name: kind for name, kind in OUTPUT_TYPES.items() if kind not in (MARKERS, DETECTIONS)}
RECORDABLE_TYPES["status"] = STATUS


@dataclass
class BagSummary:
    processed: int = 0
    clouds: int = 0
    rejected: int = 0
    _counts: Counter[str] = field(default_factory=Counter)
    _examples: dict[str, str] = field(default_factory=dict)

    def note(self, remark: str) -> None:
        pattern = without_numbers(remark)
        self._examples.setdefault(pattern, remark)
        self._counts[pattern] += 1

    def reject(self, cause: str) -> None:
        self.rejected += 1
        self.note(f"rejected: {cause}")

    def remarks(self) -> list[str]:
        return [f"{count} frames: {self._examples[pattern]}" for pattern, count in self._counts.most_common()]


def process_bag(replay: Replay, out: Path, estimator: Estimator, settings: BagSettings, stop: Event) -> BagSummary:
    """Write the estimates to a new bag, with a copy of TF so that it can be viewed without the input bag.

    When `stop` is set, the current frame is finished and the bag is closed.
    """
    summary, stream = BagSummary(), Stream(estimator)
    with Recorder(out) as recorder:
        for recorded in _until_stopped(replay, stop, lambda record: recorder.write(record, TRANSFORMS)):
            outputs = _process(recorded, stream, settings, summary)
            counts = summary.processed + summary.rejected, summary.processed, 0, summary.rejected
            outputs["status"] |= dict(zip(FRAME_COUNTS, counts, strict=True)) | {"model": str(estimator)}
            for name in settings.output_names:
                if recorded.image and (fields := outputs.get(name)):
                    data = serialize(RECORDABLE_TYPES[name], {"header": header_of(recorded.image)} | fields)
                    recorder.write(Record(f"/cdpr/{name}", recorded.time_ns, data), RECORDABLE_TYPES[name])
            recorder.commit()
    return summary


def export_bag(replay: Replay, out: Path, settings: BagSettings, stop: Event) -> BagSummary:
    """Write one frame folder for each frame, numbered from 0."""
    summary = BagSummary()
    for number, recorded in enumerate(_until_stopped(replay, stop)):
        if not (frame := recorded.frame):
            summary.reject(recorded.error)
            continue
        if settings.pose_frame and frame.pose is None:
            summary.reject("; ".join(frame.warnings))
            continue
        export_frame(
            out / f"{number:06}", replace(frame, table_plane=settings.table_plane or frame.table_plane), settings
        )
        summary.processed += 1
        for remark in (*frame.failed_anchors.values(), *frame.warnings):
            summary.note(remark)
    return summary


def _until_stopped(
    replay: Replay, stop: Event, on_transforms: Callable[[Record], None] = lambda record: None
) -> Iterator[RecordedFrame]:
    for recorded in tqdm(replay.frames(on_transforms), total=len(replay), unit="frame", disable=None, leave=False):
        yield recorded
        if stop.is_set():
            return


def _process(recorded: RecordedFrame, stream: Stream, settings: BagSettings, summary: BagSummary) -> dict[str, Any]:
    """The fields of each output's message, and always those of the status."""
    try:
        if recorded.frame is None:
            raise InputError(recorded.error)
        estimate = stream.estimate(recorded.frame, settings.steady)
        header, names = header_of(recorded.image), OUTPUT_TYPES.keys() & settings.output_names
        outputs = {name: output_fields(name, estimate, header, settings) for name in names}
    except (CdprError, RuntimeError) as error:  # torch raises RuntimeError when it is out of memory
        summary.reject(describe(error))
        return {"status": rejected_status(describe(error))}
    summary.processed += 1
    summary.clouds += not estimate.reason
    for remark in ([f"read as {estimate.sensor}"] if estimate.sensor else []) + estimate.problems:
        summary.note(remark)
    return outputs | {"status": processed_status(estimate, sum(estimate.timings_ms.values()))}
