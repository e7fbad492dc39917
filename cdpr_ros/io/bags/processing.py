"""Runs every frame of a bag through an estimator."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from tqdm import tqdm

from cdpr_ros.core.errors import CdprError, describe, without_numbers
from cdpr_ros.core.settings import BagSettings
from cdpr_ros.io.bags.replay import RecordedFrame, Replay
from cdpr_ros.io.bags.writer import Recorder
from cdpr_ros.io.messages.outputs import output_fields
from cdpr_ros.io.messages.topics import TRANSFORMS
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.pipeline.stream import Stream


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

    def remarks(self) -> list[str]:
        return [f"{count} frames: {self._examples[pattern]}" for pattern, count in self._counts.most_common()]


def process_bag(replay: Replay, out: Path, estimator: Estimator, settings: BagSettings, stop: Event) -> BagSummary:
    """Write the estimates to a new bag, with a copy of TF so that it can be viewed without the input bag.

    When `stop` is set, the current frame is finished and the bag is closed.
    """
    summary, stream = BagSummary(), Stream(estimator)
    with closing(Recorder(out)) as recorder:
        frames = replay.frames(lambda record: recorder.write(record.topic, TRANSFORMS, record.time_ns, record.data))
        for recorded in tqdm(frames, out.name, total=len(replay), unit="frame", disable=None, leave=False):
            for remark in _process(recorded, stream, settings, recorder, summary):
                summary.note(remark)
            if stop.is_set():
                break
    return summary


def _process(
    recorded: RecordedFrame, stream: Stream, settings: BagSettings, recorder: Recorder, summary: BagSummary
) -> list[str]:
    if recorded.frame is None:
        summary.rejected += 1
        return [f"rejected: {recorded.error}"]
    try:
        estimate = stream.estimate(recorded.frame, settings.steady)
        outputs = {name: output_fields(name, estimate, settings) for name in settings.output_names}
    except (CdprError, RuntimeError) as error:  # torch raises RuntimeError when it is out of memory
        summary.rejected += 1
        return [f"rejected: {describe(error)}"]
    for name, fields in outputs.items():
        if fields:
            recorder.write_output(name, recorded.time_ns, recorded.image.header, fields)
    summary.processed += 1
    summary.clouds += not estimate.reason
    remarks = [f"read as {estimate.sensor}"] if estimate.sensor else []
    return remarks + estimate.problems
