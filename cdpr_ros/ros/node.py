"""The lifecycle node: configure loads the model, activate starts the pipeline, cleanup frees the device."""

from __future__ import annotations

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from cdpr_ros.core.errors import CdprError, describe
from cdpr_ros.core.settings import Settings
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.ros.parameters import declare_settings, read_settings
from cdpr_ros.ros.process import run_node
from cdpr_ros.ros.processor import FrameProcessor
from cdpr_ros.ros.requests import Requests
from cdpr_ros.ros.scanning import Scanning
from cdpr_ros.ros.worker import single_threaded_torch


class DepthNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("cdpr")
        declare_settings(self)
        self._settings = read_settings(self)
        self._estimator: Estimator | None = None
        self._processor: FrameProcessor | None = None
        self._warm_up_s = 0.0
        self._requests = Requests(self)
        self._scanning = Scanning(self, self._requests, lambda: self._settings)
        self.add_on_set_parameters_callback(self._on_parameters)
        if self._settings.autostart:
            for transition in (self.trigger_configure, self.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    raise SystemExit(1)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._try_transition(self._load)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._try_transition(self._start)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stop()
        self._estimator = None
        gc.collect()
        torch.cuda.empty_cache()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._stop()
        super().destroy_node()

    def _try_transition(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            step()
        except Exception as error:  # rclpy would discard the exception without logging it
            self.get_logger().fatal(describe(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _load(self) -> None:
        with single_threaded_torch():
            estimator = Estimator(**self._settings.values_of(Settings))
        self.get_logger().info(f"model: {estimator}; warming up")
        if self._settings.model == "auto" and estimator.runtime.device.type == "cuda":
            self.get_logger().info("on this GPU you can also run the paper's diffusion model, with model:=cdpr")
        with ThreadPoolExecutor(1) as temporary_thread:  # its OpenMP threads exit with it
            self._warm_up_s = temporary_thread.submit(estimator.warm_up).result()
        self._estimator = estimator

    def _start(self) -> None:
        assert self._estimator, "the state machine configures first"
        self._processor = FrameProcessor(self, self._estimator, self._requests, lambda: self._settings, self._warm_up_s)
        self._scanning.activate(self._estimator, self._processor.enqueue)

    def _stop(self) -> None:
        if self._processor:
            self._processor.close()
            self._scanning.deactivate()
            self._processor = None

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            settings = read_settings(self, changes)
            if self._estimator:
                self._settings.check_live_change(settings)
        except CdprError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        return SetParametersResult(successful=True)


def main() -> int:
    return run_node(DepthNode)
