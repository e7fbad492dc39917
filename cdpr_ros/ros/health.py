"""Reports the node's state in the log, on `~/status` and on `/diagnostics`."""

from __future__ import annotations

import math
import threading
import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from cdpr_ros.core.errors import without_numbers
from cdpr_ros.io.messages.status import FRAME_COUNTS, processed_status, rejected_status
from cdpr_ros.msg import Status
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.ros.subscription import MatchingSubscription

_INPUT_TIMEOUT_S = 5.0
_LEAST_STALL_S = 5.0
_LOG_THROTTLE_S = 30.0
_DIAGNOSTIC_FIELDS = ("model", "anchor", "anchor_residual_m", "anchor_inlier_share", "latency_ms")


class Health:
    def __init__(self, node: Node, model: str, warm_up_s: float) -> None:
        self._node, self._log, self._model = node, node.get_logger(), model
        self._status_publisher = node.create_publisher(Status, "~/status", 10)
        self._diagnostics_publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._counts = dict.fromkeys(FRAME_COUNTS, 0)
        self._status = Status(model=model, reason="no frame has been processed yet")
        self._rejected_last = False
        self._longest_latency_s = warm_up_s  # a diffusion model on a CPU is slow without being stuck
        self._warnings: list[str] = []
        self._skip_count_lock = threading.Lock()
        self._last_arrival = self._last_diagnosis = time.monotonic()
        self._processed_at_diagnosis = 0
        self._latest: dict[str, str] = {}
        self._logged_at: dict[str, float] = {}

    def close(self) -> None:
        self._node.destroy_publisher(self._status_publisher)
        self._node.destroy_publisher(self._diagnostics_publisher)

    @property
    def has_subscriber(self) -> bool:
        return bool(self._status_publisher.get_subscription_count())

    def received(self) -> None:
        self._last_arrival = time.monotonic()
        self._counts["frames_received"] += 1

    def skipped(self) -> None:
        with self._skip_count_lock:  # the only count that both threads add to
            self._counts["frames_skipped"] += 1

    def processed(self, header: Header, estimate: Estimate, latency_ms: float) -> None:
        self._counts["frames_processed"] += 1
        self._longest_latency_s = max(0.9 * self._longest_latency_s, latency_ms / 1e3)
        fit, reason, self._warnings = estimate.anchor, estimate.reason, estimate.warnings
        self._log_change("sensor", "info", f"reading frames as {estimate.sensor or 'four colour images'}")
        if reason:
            self._log_change("metres", "warning", "; ".join(estimate.problems))
        elif fit:
            text = "; ".join([f"publishing metres from the {fit.kind} anchor", *self._warnings])
            self._log_change("metres", "warning" if self._warnings else "info", text)
        self._publish(Status(header=header, **processed_status(estimate, latency_ms)), rejected=False)

    def rejected(self, header: Header, cause: str) -> None:
        self._counts["frames_rejected"] += 1
        status = Status(header=header, **rejected_status(cause))
        self._log_change("rejection", "error", status.reason)
        self._publish(status, rejected=True)

    def diagnose(self, images: MatchingSubscription, busy_for_s: float, idle_cause: str) -> None:
        """`idle_cause` says why the node computes nothing, and is empty while it does."""
        now, status = time.monotonic(), self._status
        has_failed = self._rejected_last or (status.reason and self._counts["frames_processed"])
        if busy_for_s > max(_LEAST_STALL_S, 3 * self._longest_latency_s):
            level = DiagnosticStatus.ERROR
            message = (
                f"one frame or scan has been in progress for {busy_for_s:.0f} s; if nothing follows, restart the node"
            )
            self._log_change("stall", "error", message)
        elif now - self._last_arrival > _INPUT_TIMEOUT_S:
            level, message = DiagnosticStatus.ERROR, images.explain_silence()
            self._log_change("silence", "warning", message)
        elif idle_cause and not has_failed and self._counts["frames_processed"] == self._processed_at_diagnosis:
            level, message = DiagnosticStatus.OK, f"frames arrive, but {idle_cause}, so they are not processed"
            self._log_change("silence", "info", message)
        else:
            self._latest.pop("silence", None)
            problem_level = DiagnosticStatus.ERROR if self._rejected_last else DiagnosticStatus.WARN
            problem = status.reason or "; ".join(self._warnings)
            level, message = (problem_level, problem) if problem else (DiagnosticStatus.OK, "publishing")
        processed = self._counts["frames_processed"]
        rate_hz = (processed - self._processed_at_diagnosis) / (now - self._last_diagnosis)
        self._last_diagnosis, self._processed_at_diagnosis = now, processed

        values = {"rate_hz": rate_hz} | {name: getattr(status, name) for name in _DIAGNOSTIC_FIELDS} | self._counts
        report = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name()}: depth",
            message=message,
            hardware_id=images.topic,
            values=[KeyValue(key=k, value=f"{v:.4g}" if isinstance(v, float) else str(v)) for k, v in values.items()],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._diagnostics_publisher.publish(DiagnosticArray(header=header, status=[report]))

    def _publish(self, status: Status, rejected: bool) -> None:
        status.model = self._model
        for name, count in self._counts.items():
            setattr(status, name, count)
        self._status, self._rejected_last = status, rejected
        self._status_publisher.publish(status)

    def _log_change(self, subject: str, severity: str, text: str) -> None:
        """Log a subject's state when it changes. Repeats are throttled, because a state can toggle on every frame."""
        pattern, now = without_numbers(text), time.monotonic()
        if pattern != self._latest.get(subject) and now - self._logged_at.get(pattern, -math.inf) > _LOG_THROTTLE_S:
            self._latest[subject], self._logged_at[pattern] = pattern, now
            if severity == "info":  # rclpy allows only one severity for each logging call site
                self._log.info(text)
            elif severity == "warning":
                self._log.warning(text)
            else:
                self._log.error(text)
