"""Everything that runs while the node is active: images in, estimates out."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

from cdpr_ros.errors import describe
from cdpr_ros.estimator import Estimator
from cdpr_ros.io.messages import stamp_ns
from cdpr_ros.ros.health import Health
from cdpr_ros.ros.inputs import Inputs
from cdpr_ros.ros.outputs import Messages, Outputs
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.requests import Call, Requests
from cdpr_ros.ros.worker import NewestOnlyWorker
from cdpr_ros.settings import NodeSettings
from cdpr_ros.stream import Stream


@dataclass(frozen=True)
class Job:
    images: Sequence[Any]  # one, or one for each angle
    arrived_at: float
    calls: list[Call]


class Pipeline:
    def __init__(
        self, node: Node, estimator: Estimator, requests: Requests, settings: Callable[[], NodeSettings]
    ) -> None:
        self._node, self._stream, self._requests, self._settings = node, Stream(estimator), requests, settings
        self._inputs = Inputs(node, self._receive, settings)  # first, since a wrong setting makes it fail
        self._outputs = Outputs(node)
        self._health = Health(node, str(estimator))
        self._worker = NewestOnlyWorker(self._run)
        self._timer = node.create_timer(1.0, lambda: self._health.diagnose(self._inputs.image), clock=STEADY_CLOCK)
        requests.set_active(True)
        node.get_logger().info(f"ready for frames on {self._inputs.image.topic}")

    def close(self) -> None:
        self._worker.stop()
        self._requests.set_active(False)
        self._node.destroy_timer(self._timer)
        self._inputs.close()
        self._health.close()
        self._outputs.close()

    def _receive(self, images: Sequence[Any]) -> None:
        self._health.received()
        taken_ns = stamp_ns(images[0]) if self._settings().stamp == "message" else None
        if self._worker.offer(Job(images, time.monotonic(), self._requests.served_by(taken_ns))):
            self._health.skipped()

    def _run(self, job: Job) -> None:
        try:
            self._process(job)
        except Exception as error:  # also out of memory, or a bug: a dead worker would leave a live but mute node
            self._node.get_logger().debug(traceback.format_exc())
            self._health.rejected(job.images[0].header, describe(error))
            self._requests.fail(job.calls, describe(error))

    def _process(self, job: Job) -> None:
        settings, header = self._settings(), job.images[0].header  # the capture time, so that TF look-ups stay right
        calls = [call for call in job.calls if not call.answer.done()]
        if settings.on_request and not calls:
            self._health.skipped()
            return
        frame, faults = self._inputs.frame(job.images, settings)
        high_quality = any(call.high_quality for call in calls)
        estimate = self._stream.estimate(frame, stamp_ns(job.images[0]), settings, bool(calls), high_quality)
        faults = faults + estimate.passed_over
        reason = "; ".join([*faults, estimate.reason]) if estimate.reason else ""
        messages = Messages(estimate, header, settings)
        self._requests.answer(calls, messages, reason)
        self._outputs.publish(messages)
        self._health.processed(header, estimate, reason, faults, 1e3 * (time.monotonic() - job.arrived_at))
