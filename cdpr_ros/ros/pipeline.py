"""Everything that runs while the node is active: images in, estimates out."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from rclpy.node import Node
from sensor_msgs.msg import Image

from cdpr_ros.camera import Camera
from cdpr_ros.errors import describe
from cdpr_ros.estimator import Estimator
from cdpr_ros.geometry.steadying import Steadier
from cdpr_ros.io.messages import stamp_ns
from cdpr_ros.ros.health import Health
from cdpr_ros.ros.inputs import Inputs
from cdpr_ros.ros.outputs import Outputs
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.requests import Call, Requests
from cdpr_ros.ros.worker import NewestOnlyWorker
from cdpr_ros.settings import NodeSettings


@dataclass(frozen=True)
class Job:
    image: Image
    arrived_at: float
    calls: list[Call]


class Pipeline:
    def __init__(
        self,
        node: Node,
        estimator: Estimator,
        requests: Requests,
        calibration: Camera | None,
        settings: Callable[[], NodeSettings],
    ) -> None:
        self._node, self._estimator, self._requests, self._settings = node, estimator, requests, settings
        self._steadier, self._last_stamp_ns, self._last_settings = Steadier(), 0, settings()
        self._outputs = Outputs(node)
        self._health = Health(node, str(estimator))
        self._worker = NewestOnlyWorker(self._run)
        self._inputs = Inputs(node, self._receive, calibration, settings)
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

    def _receive(self, image: Image) -> None:
        self._health.received()
        if self._worker.offer(Job(image, time.monotonic(), self._requests.served_by(image))):
            self._health.skipped()

    def _run(self, job: Job) -> None:
        try:
            self._process(job)
        except Exception as error:  # also out of memory, or a bug: a dead worker would leave a live but mute node
            self._node.get_logger().debug(traceback.format_exc())
            self._health.rejected(job.image.header, describe(error))
            self._requests.fail(job.calls, describe(error))

    def _process(self, job: Job) -> None:
        settings, header = self._settings(), job.image.header  # the capture time, so that TF look-ups stay right
        calls = [call for call in job.calls if not call.answer.done()]
        if settings.on_request and not calls:
            self._health.skipped()
            return
        # An answer to a call must owe nothing to frames from before it.
        if calls or settings != self._last_settings or stamp_ns(job.image) < self._last_stamp_ns:
            self._steadier.reset()
        self._last_stamp_ns, self._last_settings = stamp_ns(job.image), settings

        frame, faults = self._inputs.frame(job.image, settings)
        steadier = self._steadier if settings.steady else None
        estimate = self._estimator.estimate(frame, steadier, any(call.high_quality for call in calls))
        reason = "; ".join([*faults, estimate.reason]) if estimate.reason else ""
        self._requests.answer(calls, estimate, header, reason, settings)
        self._outputs.publish(estimate, header, settings)
        self._health.processed(header, estimate, reason, faults, 1e3 * (time.monotonic() - job.arrived_at))
