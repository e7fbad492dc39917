"""Everything that runs while the node is active: images in, estimates out."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable

from rclpy.node import Node
from sensor_msgs.msg import Image

from cdpr_ros.camera import Camera
from cdpr_ros.errors import CdprError
from cdpr_ros.estimator import Estimator
from cdpr_ros.ros.health import Health
from cdpr_ros.ros.inputs import Inputs
from cdpr_ros.ros.outputs import Outputs
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.ros.worker import NewestOnlyWorker
from cdpr_ros.settings import NodeSettings


class Pipeline:
    def __init__(
        self, node: Node, estimator: Estimator, calibration: Camera | None, settings: Callable[[], NodeSettings]
    ) -> None:
        self._node, self._estimator, self._settings = node, estimator, settings
        self._outputs = Outputs(node)
        self._health = Health(node, str(estimator))
        self._worker = NewestOnlyWorker(self._process)
        self._inputs = Inputs(node, self._receive, calibration)
        self._timer = node.create_timer(1.0, lambda: self._health.diagnose(self._inputs.image), clock=STEADY_CLOCK)
        node.get_logger().info(f"ready for frames on {self._inputs.image.topic}")

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._inputs.close()
        self._worker.stop()
        self._health.close()
        self._outputs.close()

    def _receive(self, image: Image) -> None:
        self._health.received(replaced_another=self._worker.offer((image, time.monotonic())))

    def _process(self, arrival: tuple[Image, float]) -> None:
        image, arrived_at = arrival
        try:
            frame, faults = self._inputs.frame(image, self._settings())
            estimate = self._estimator.estimate(frame)
            self._outputs.publish(estimate, image.header)  # the capture time, so that TF look-ups stay right
            self._health.processed(image.header, estimate, faults, 1e3 * (time.monotonic() - arrived_at))
        except CdprError as error:
            self._health.rejected(image.header, str(error))
        except Exception as error:  # out of memory, or a bug: a dead worker would leave a live but mute node
            self._node.get_logger().debug(traceback.format_exc())
            self._health.rejected(image.header, f"{type(error).__name__}: {error}")
