"""Everything that runs while the node is active: images in, estimates out."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

from cdpr_ros.core.errors import describe
from cdpr_ros.core.settings import NodeSettings, Settings
from cdpr_ros.io.messages.decoding import stamp_ns
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.pipeline.stream import Stream
from cdpr_ros.ros.health import Health
from cdpr_ros.ros.inputs import Inputs
from cdpr_ros.ros.outputs import Messages, Outputs
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.requests import Call, Requests
from cdpr_ros.ros.worker import LatestOnlyWorker


@dataclass(frozen=True)
class Job:
    image: Any
    arrival_ns: int  # on the node's clock, which may be simulated
    arrived_at: float  # on the monotonic clock
    calls: list[Call]


class FrameProcessor:
    def __init__(
        self,
        node: Node,
        estimator: Estimator,
        requests: Requests,
        settings: Callable[[], NodeSettings],
        warm_up_s: float,
    ) -> None:
        self._node, self._requests, self._settings = node, requests, settings
        self._estimator, self._stream = estimator, Stream(estimator)
        self._inputs = Inputs(node, self._receive, settings)  # first, because an invalid setting makes it raise
        self._last_settings: NodeSettings | None = None
        self._outputs = Outputs(node)
        self._health = Health(node, str(estimator), warm_up_s)
        self._worker = LatestOnlyWorker(self._run)
        self._timer = node.create_timer(1.0, self._diagnose, clock=STEADY_CLOCK)
        requests.set_active(True)
        node.get_logger().info(f"ready for frames on {self._inputs.image.topic}")

    def close(self) -> None:
        self._worker.stop()
        self._requests.set_active(False)
        self._node.destroy_timer(self._timer)
        self._inputs.close()
        self._health.close()
        self._outputs.close()

    def enqueue(self, task: Callable[[], None]) -> None:
        self._worker.enqueue(task)

    @property
    def _idle_cause(self) -> str:
        """Why only a call would make it compute; empty if it computes for a subscriber."""
        if self._settings().on_request:
            return "on_request is set and nothing calls"
        return "" if self._outputs.has_subscriber or self._health.has_subscriber else "nothing subscribes or calls"

    def _diagnose(self) -> None:
        self._health.diagnose(self._inputs.image, self._worker.busy_for_s, self._idle_cause)

    def _receive(self, image: Any) -> None:
        self._health.received()
        arrival_ns = self._node.get_clock().now().nanoseconds
        calls = self._requests.calls_for_image(
            stamp_ns(image) if self._settings().stamp == "message" else None, arrival_ns
        )
        if self._worker.submit(Job(image, arrival_ns, time.monotonic(), calls)):
            self._health.skipped()

    def _run(self, job: Job) -> None:
        try:
            self._process(job)
        except Exception as error:  # the worker thread must also survive a bug or running out of memory
            self._node.get_logger().debug(traceback.format_exc())
            self._health.rejected(job.image.header, describe(error))
            self._requests.finish(job.calls, describe(error))

    def _process(self, job: Job) -> None:
        settings, calls = self._settings(), [call for call in job.calls if not call.answer.done()]
        if not calls and self._idle_cause:
            self._health.skipped()
            return
        if settings != self._last_settings:  # only here, so that no frame mixes old and new settings
            self._last_settings = settings
            self._estimator.update(**settings.values_of(Settings))
            self._stream.reset()
        frame = self._inputs.frame(job.image, job.arrival_ns, settings)
        if for_frame := [call for call in calls if call.wants_frame]:
            self._requests.finish(for_frame, frame)
            if not (calls := [call for call in calls if not call.wants_frame]):
                self._health.skipped()
                return
        estimate = self._stream.estimate(frame, settings.steady and not calls, any(call.high_quality for call in calls))
        messages = Messages(estimate, job.image, settings)  # the capture time keeps users' TF look-ups right
        self._requests.answer(calls, messages, estimate)
        self._outputs.publish(messages)
        self._health.processed(job.image.header, estimate, 1e3 * (time.monotonic() - job.arrived_at))
